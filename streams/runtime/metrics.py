"""Prometheus metrics, counted from results. No label contains a user's name."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from models.core.lru import put_newest
from models.core.processed_events import ProcessedEvents
from models.core.results import AcceptedEvent, Alert, GroupsView, Result
from models.topics.views import Topics
from streams.core.rejected import RejectedLine

# Senders choose the names of rooms and communities, and each name costs Prometheus a series.
MAX_LABELLED_ROOMS = 200
OTHER_ROOM_LABELS = "(other)", "(other)"
_MAX_TRACKED_ALERTS = 10_000
_MAX_COMMUNITIES_WITH_TOPICS = 20
_MAX_EXPORTED_TOPICS = 10
_DELAY_BUCKETS_S = 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600


class Metrics:
    """A listener that updates the metrics in `registry` from results and rejected lines."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        room_labels = "community", "room"
        self._event_counter = Counter(
            "hubbub_events", "Events accepted.", [*room_labels, "kind"], registry=registry
        )
        self._conversation_counter = Counter(
            "hubbub_conversations", "Conversations started.", room_labels, registry=registry
        )
        self._group_gauge = Gauge(
            "hubbub_groups",
            "Supported groups of users.",
            [*room_labels, "method"],
            registry=registry,
        )
        self._alert_counter = Counter(
            "hubbub_alerts", "Alerts opened.", ["kind", "severity"], registry=registry
        )
        self._rejected_line_counter = Counter(
            "hubbub_rejected_lines", "Lines that could not be read.", registry=registry
        )
        self._delay_histogram = Histogram(
            "hubbub_result_delay_seconds",
            "Time from a post's timestamp to its results, for the first post of each batch.",
            buckets=_DELAY_BUCKETS_S,
            registry=registry,
        )
        # Labelled by topic id only, since a topic's words could include a user's name.
        self._topic_share_gauge = Gauge(
            "hubbub_topic_share_ratio",
            "The largest topics' shares of recent words.",
            ["community", "topic"],
            registry=registry,
        )
        self._exported_topic_ids: dict[str, set[int]] = {}
        self._labelled_rooms: set[tuple[str, str]] = set()
        self._counted_alerts: dict[tuple[str, str], None] = {}

    @contextmanager
    def open_registry(self) -> Iterator[CollectorRegistry]:
        """Yield a child registry, whose collectors are exported until the block ends."""
        child_registry = CollectorRegistry()
        self.registry.register(child_registry)
        try:
            yield child_registry
        finally:
            self.registry.unregister(child_registry)

    def on_results(self, results: Sequence[Result]) -> None:
        first_post = None
        for result in results:
            if isinstance(result, ProcessedEvents):
                self._count_events(result)
                posts = (event for event in result.events if event.kind == "post")
                first_post = first_post or next(posts, None)
            elif isinstance(result, AcceptedEvent):
                labels = self._get_room_labels(result.community, result.event.room)
                self._event_counter.labels(*labels, result.event.kind).inc()
            elif isinstance(result, Alert):
                self._count_alert(result)
            elif isinstance(result, GroupsView):
                self._update_group_gauge(result)
            elif isinstance(result, Topics):
                self._update_topic_gauges(result)
        if first_post:
            self._delay_histogram.observe(max(0, time.time() - first_post.ts.timestamp()))

    def on_rejected(self, lines: Sequence[RejectedLine]) -> None:
        self._rejected_line_counter.inc(len(lines))

    def _count_events(self, processed: ProcessedEvents) -> None:
        for (room, kind), count in processed.count_events().items():
            labels = self._get_room_labels(processed.community, room)
            self._event_counter.labels(*labels, kind).inc(count)
        for room, count in processed.count_conversation_starts().items():
            labels = self._get_room_labels(processed.community, room)
            self._conversation_counter.labels(*labels).inc(count)

    def _count_alert(self, alert: Alert) -> None:
        """Count `alert`, unless an earlier revision of it was counted."""
        key = alert.community, alert.id
        if key not in self._counted_alerts:
            self._alert_counter.labels(alert.kind, alert.severity).inc()
        put_newest(self._counted_alerts, key, None, _MAX_TRACKED_ALERTS)

    def _update_group_gauge(self, view: GroupsView) -> None:
        labels = self._get_room_labels(view.community, view.room)
        if labels != OTHER_ROOM_LABELS:
            self._group_gauge.labels(*labels, view.method).set(
                len(view.groups) if view.supported else 0
            )

    def _update_topic_gauges(self, view: Topics) -> None:
        """Export the shares of the largest topics in `view`, and remove stale series."""
        exported_ids = self._exported_topic_ids
        if view.community not in exported_ids and len(exported_ids) >= _MAX_COMMUNITIES_WITH_TOPICS:
            return
        shares = {topic.id: topic.share for topic in view.topics[:_MAX_EXPORTED_TOPICS]}
        for topic_id in exported_ids.get(view.community, set()) - shares.keys():
            self._topic_share_gauge.remove(view.community, topic_id)
        for topic_id, share in shares.items():
            self._topic_share_gauge.labels(view.community, topic_id).set(share)
        exported_ids[view.community] = set(shares)

    def _get_room_labels(self, community: str, room: str) -> tuple[str, str]:
        """Return the labels for `room`, or `OTHER_ROOM_LABELS` beyond `MAX_LABELLED_ROOMS`."""
        if len(self._labelled_rooms) < MAX_LABELLED_ROOMS:
            self._labelled_rooms.add((community, room))
        is_labelled = (community, room) in self._labelled_rooms
        return (community, room) if is_labelled else OTHER_ROOM_LABELS
