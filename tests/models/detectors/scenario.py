"""Builds event sequences for tests, and runs the detectors on them."""

import random
import string
from typing import Self

import msgspec

from models.batch import NO_TOPIC, Batch
from models.conversations.model import ConversationModel
from models.detectors.model import DetectorModel
from models.detectors.settings import AlertSettings
from models.features.time_resolution import TimeResolutionModel
from tests.support.events import make_event

REGULARS = ["wren", "moss", "thorn", "fern", "heath", "rowan", "sorrel", "tansy", "yarrow", "briar"]
SPAM_TEXT = "Double your coins in one hour with guaranteed returns for early members"


class ScenarioBuilder:
    """A fluent builder of events. `toml` is the content of the `[alerts]` settings section."""

    def __init__(self, toml=""):
        self.settings = msgspec.toml.decode(toml, type=AlertSettings)
        self.events = []
        self.topics = {}
        self.now_s = 1
        self._rng = random.Random(1)

    def generate_word(self, length=6):
        return "".join(self._rng.choices(string.ascii_lowercase, k=length))

    def generate_text(self, count=8):
        return " ".join(self.generate_word() for _ in range(count))

    def generate_usernames(self, count):
        return [self.generate_word(8) for _ in range(count)]

    def add_event(self, user, text=None, *, after_s=1, topic=None, **fields) -> Self:
        """Append an event by `user`, `after_s` seconds after the previous one."""
        self.now_s += after_s
        self.topics[len(self.events)] = topic
        self.events.append(make_event(len(self.events), user, text, offset_s=self.now_s, **fields))
        return self

    def add_background_posts(self, post_count=200, gap_s=31, **fields) -> Self:
        """Append `post_count` distinct posts, `gap_s` apart, by `REGULARS` in rotation."""
        for index in range(post_count):
            self.add_event(
                REGULARS[index % len(REGULARS)], self.generate_text(), after_s=gap_s, **fields
            )
        return self

    def add_event_per_user(self, users, text=None, **fields) -> Self:
        """Append one event with `text` for each of `users`."""
        for user in users:
            self.add_event(user, text, **fields)
        return self

    def add_random_posts(self, user, count, **fields) -> Self:
        """Append `count` distinct short posts by `user`."""
        for _ in range(count):
            self.add_event(user, self.generate_text(3), **fields)
        return self

    def detect_alerts(self, kind=None, batch_size=1_000):
        """Run new models on all events, and return the final alerts, of `kind` if given."""
        models = TimeResolutionModel("c"), ConversationModel("c"), DetectorModel("c", self.settings)
        latest_alerts = {}
        for start in range(0, len(self.events), batch_size):
            batch = Batch(self.events[start : start + batch_size])
            topics = (self.topics.get(start + row) for row in range(len(batch.events)))
            batch.topics[:] = [NO_TOPIC if topic is None else topic for topic in topics]
            for model in models:
                model.update(batch)
            latest_alerts |= batch.alerts
        return [alert for alert in latest_alerts.values() if kind in (None, alert.kind)]
