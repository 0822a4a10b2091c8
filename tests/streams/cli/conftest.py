import pytest

from models.core.events import encode_events
from simulator.forum import ForumParameters, generate_events
from streams.store.database import open_store_exclusive
from tests.support.events import make_event
from tests.support.stored_events import store_events


@pytest.fixture
def chat_events():
    """Return five posts that form two interleaved conversations."""
    return [
        make_event(1, "wren", "does anyone know how to descale a kettle?"),
        make_event(2, "thorn", "which train goes to the coast on sundays?"),
        make_event(3, "moss", "wren: boil some vinegar in the kettle"),
        make_event(4, "fern", "thorn: the nine o'clock train does"),
        make_event(5, "wren", "moss: thanks, I will try vinegar"),
    ]


@pytest.fixture
def replay_events(tmp_path, hubbub):
    """Return a function that writes `events` to chat.jsonl, and replays it with `options`."""

    def write_and_replay(events, *options):
        (tmp_path / "chat.jsonl").write_bytes(encode_events(events))
        return hubbub("replay", "chat.jsonl", *options)

    return write_and_replay


@pytest.fixture
def forum_store(tmp_path):
    """Store a forum without its last 20 events. Yield the store, those events and one author."""
    parameters = ForumParameters(users=12, posts=500, days=60)
    events = [forum_event for forum_event, _ in generate_events(parameters)]
    with open_store_exclusive(tmp_path / "hubbub-data") as db:
        store_events(db, events[:-20])
        yield db, events[-20:], events[0].user
