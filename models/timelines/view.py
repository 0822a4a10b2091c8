"""The published form of a user's timeline."""

from collections.abc import Iterable
from datetime import date

import msgspec

from models.core.results import View

_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()

# The UTC day since the Unix epoch, the room, and the topic or None.
type BucketKey = tuple[int, str, int | None]


class DayActivity(msgspec.Struct, gc=False):
    """One user's post counts on one UTC day, by room and by the topic model's topic id."""

    day: date
    rooms: dict[str, int] = {}
    topics: dict[int, int] = {}


class RecentTimeline(View, tag="timeline"):
    """A user's recent daily activity. `days` is empty after the timeline moves to a new name."""

    user: str
    days: list[DayActivity]

    @property
    def key(self) -> str:
        return self.user


def epoch_day_to_date(epoch_day: int) -> date:
    """Return the date that is `epoch_day` days after 1970-01-01."""
    return date.fromordinal(_EPOCH_ORDINAL + epoch_day)


def date_to_epoch_day(calendar_date: date) -> int:
    """Return the number of days from 1970-01-01 to `calendar_date`."""
    return calendar_date.toordinal() - _EPOCH_ORDINAL


def aggregate_by_day(bucket_counts: Iterable[tuple[BucketKey, int]]) -> list[DayActivity]:
    """Sum the post counts in `bucket_counts` per day, and return the days in ascending order."""
    days: dict[int, DayActivity] = {}
    for (epoch_day, room, topic), post_count in bucket_counts:
        day = days.get(epoch_day) or days.setdefault(
            epoch_day, DayActivity(epoch_day_to_date(epoch_day))
        )
        day.rooms[room] = day.rooms.get(room, 0) + post_count
        if topic is not None:
            day.topics[topic] = day.topics.get(topic, 0) + post_count
    return [days[epoch_day] for epoch_day in sorted(days)]
