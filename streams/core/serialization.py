"""JSON encodings: results in Kafka records, and values that are bound to SQL parameters."""

import msgspec

from models.core.results import AcceptedEvent, Alert, GroupsView, Post, TimingView
from models.timelines.view import RecentTimeline
from models.topics.views import Topics

type AnyResult = Post | AcceptedEvent | Alert | TimingView | GroupsView | RecentTimeline | Topics

encode_results = msgspec.json.Encoder().encode_lines
decode_results = msgspec.json.Decoder(AnyResult).decode_lines


def encode_json_text(value: object) -> str:
    """Return `value` as a JSON string. SQLite would bind `bytes` as a BLOB."""
    return msgspec.json.encode(value).decode()
