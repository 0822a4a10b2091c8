"""The state of the whole store, and the overview of one community."""

import sqlite3
from datetime import datetime
from typing import NamedTuple

import msgspec

from streams.queries.alerts import JudgedAlert, list_alerts
from streams.store.activity import ActivityChart, choose_chart_scale, load_activity_chart
from streams.store.alerts import AlertFilter, count_alerts
from streams.store.analyses import AnalysisAge, list_analysis_ages
from streams.store.deliveries import DeliveryStatus, list_delivery_statuses
from streams.store.health import SourceHealth, load_source_health
from streams.store.rejected import count_rejected_lines
from streams.store.rooms import RoomSummary, find_latest_room, list_rooms, load_room_ids

_MAX_CHARTED_ROOMS = 12
_MAX_OVERVIEW_ALERTS = 6


class SourceStatus(SourceHealth):
    last_event_age_s: float | None = None


class StoreStatus(msgspec.Struct):
    posts: int
    alerts: int
    open_alerts: int
    rejected: int
    rooms: list[RoomSummary]
    sources: list[SourceStatus]
    delivery: list[DeliveryStatus]
    analyses: list[AnalysisAge]


class RoomOverview(RoomSummary):
    activity: ActivityChart | None


class Overview(NamedTuple):
    posts: int
    last_event: datetime | None
    activity: ActivityChart | None
    rooms: list[RoomOverview]
    open_alerts: int
    alerts: list[JudgedAlert]
    sources: list[SourceStatus]
    delivery: list[DeliveryStatus]


def load_store_status(db: sqlite3.Connection) -> StoreStatus:
    rooms = list_rooms(db)
    return StoreStatus(
        posts=sum(room.posts for room in rooms),
        alerts=count_alerts(db),
        open_alerts=count_alerts(db, AlertFilter(only_open=True)),
        rejected=count_rejected_lines(db),
        rooms=rooms,
        sources=_list_sources(db),
        delivery=list_delivery_statuses(db),
        analyses=list_analysis_ages(db),
    )


def load_overview(db: sqlite3.Connection, community: str) -> Overview:
    """Return the overview. Its charts end at the last event to arrive, so an old log has some."""
    rooms, room_ids = list_rooms(db, community), load_room_ids(db, community)
    latest_room = find_latest_room(db, community)
    end = next((room.last_event for room in rooms if room.name == latest_room), None)
    total_activity, activities = None, {}
    if end:
        scale = choose_chart_scale(db, list(room_ids.values()), end)
        total_activity = load_activity_chart(db, list(room_ids.values()), end, scale)
        for room in rooms[:_MAX_CHARTED_ROOMS]:
            activities[room.name] = load_activity_chart(db, [room_ids[room.name]], end, scale)
    open_filter = AlertFilter(community=community, only_open=True)
    return Overview(
        posts=sum(room.posts for room in rooms),
        last_event=end,
        activity=total_activity,
        rooms=[
            RoomOverview(
                community, room.name, room.posts, room.last_event, activities.get(room.name)
            )
            for room in rooms
        ],
        open_alerts=count_alerts(db, open_filter),
        alerts=_select_overview_alerts(db, open_filter),
        sources=_list_sources(db),
        delivery=list_delivery_statuses(db),
    )


def _select_overview_alerts(db: sqlite3.Connection, open_filter: AlertFilter) -> list[JudgedAlert]:
    """Return open and recent alerts. A wave stays open for hours, so open ones get only half."""
    candidates = [
        *list_alerts(db, open_filter, "closes_last", _MAX_OVERVIEW_ALERTS // 2),
        *list_alerts(
            db, AlertFilter(community=open_filter.community), "newest", _MAX_OVERVIEW_ALERTS
        ),
    ]
    unique = list({judged.alert.id: judged for judged in candidates}.values())
    return sorted(
        unique[:_MAX_OVERVIEW_ALERTS], key=lambda judged: judged.alert.opened, reverse=True
    )


def _list_sources(db: sqlite3.Connection) -> list[SourceStatus]:
    return [
        SourceStatus(
            **msgspec.structs.asdict(source), last_event_age_s=source.get_last_event_age_s()
        )
        for source in load_source_health(db)
    ]
