"""`hubbub status`: shows the store's contents, and the health of sources and deliveries."""

from datetime import timedelta

from msgspec.structs import astuple

from streams.cli import options
from streams.cli.staleness import print_ages
from streams.cli.terminal import format_count, print_json, print_table, sanitize_text, stdout
from streams.queries.status import SourceStatus, load_store_status
from streams.store.database import open_store
from streams.store.deliveries import DeliveryStatus
from streams.store.rooms import RoomSummary

_MAX_ROOMS_SHOWN = 20


def show_status(
    data_directory: options.DataDirectory = options.DEFAULT_DATA_DIRECTORY,
    _settings_path: options.ValidatedSettingsPath = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show the rooms and alerts in the store, and the health of each source."""
    with open_store(data_directory) as db:
        status = load_store_status(db)
    if as_json:
        print_json(status)
        return
    post_count, alert_count, open_count, rejected_count, rooms, sources, deliveries, ages = astuple(
        status
    )
    stdout.print(
        f"{format_count(post_count, 'post')} in {format_count(len(rooms), 'room')}, "
        f"{format_count(alert_count, 'alert')} ({open_count:,} open), "
        f"{format_count(rejected_count, 'rejected line')}."
    )
    _print_sources(sources)
    _print_rooms(rooms)
    _print_deliveries(deliveries)
    print_ages(ages)


def _print_sources(sources: list[SourceStatus]) -> None:
    rows = []
    for source in sources:
        state = (
            sanitize_text("connected", "green")
            if source.connected
            else sanitize_text(source.problem, "red")
        )
        age_s = source.last_event_age_s
        last_event = "none" if age_s is None else f"{timedelta(seconds=round(age_s))} ago"
        rows.append((source.name, state, last_event, source.events, source.rejected))
    if rows:
        stdout.print()
        print_table(["Source", "State", "Last event", "Events>", "Rejected>"], rows)


def _print_rooms(rooms: list[RoomSummary]) -> None:
    if rooms:
        stdout.print()
        print_table(
            ["Community", "Room", "Posts>", "Last event (UTC)"],
            (
                (room.community, room.name, room.posts, room.last_event)
                for room in rooms[:_MAX_ROOMS_SHOWN]
            ),
        )
    if (omitted_count := len(rooms) - _MAX_ROOMS_SHOWN) > 0:
        stdout.print(f"and {format_count(omitted_count, 'quieter room')}, listed by --json")


def _print_deliveries(deliveries: list[DeliveryStatus]) -> None:
    if deliveries:
        stdout.print()
        print_table(
            ["Destination", "Sent>", "Waiting>", "Refused>", "Problem"],
            (
                (
                    status.destination,
                    status.sent,
                    status.waiting,
                    status.refused,
                    status.problem or "",
                )
                for status in deliveries
            ),
        )
