"""A factory for test events."""

from datetime import UTC, datetime, timedelta

from models.core.events import Event

START_TIME = datetime(2026, 3, 2, 10, tzinfo=UTC)


def make_event(
    index, user="wren", text="the kettle is on", *, offset_s=None, room="#tea", **fields
):
    """Return an event with id `str(index)`, at `offset_s` seconds after `START_TIME`.

    `offset_s` defaults to `7 * index`. `fields` are passed on to `Event`.
    """
    ts = START_TIME + timedelta(seconds=7 * index if offset_s is None else offset_s)
    return Event(id=str(index), ts=ts, room=room, user=user, text=text, **fields)
