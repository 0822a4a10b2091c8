"""Maintains post counts by room and time slot, and builds bar charts with a baseline from them."""

import sqlite3
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import compress, count
from statistics import median
from typing import NamedTuple

import msgspec

from models.core.durations import DAY_S
from streams.core.serialization import encode_json_text
from streams.store.bulk import write_rows

SLOT_S = 600
BAR_COUNT = 48

_SLOTS_PER_DAY = DAY_S // SLOT_S
_BASELINE_PERIODS = 7
# A chart with fewer posts uses the next coarser scale, unless it already covers the whole history.
_MIN_CHART_POSTS = 100
_SLOT_EXPRESSION = f"CAST(ts / {SLOT_S} AS INTEGER)"


class ChartScale(NamedTuple):
    """The width of a bar, and the seasonal period of its baseline. Both are in slots."""

    step: int
    period: int


_SCALES = (
    ChartScale(1, _SLOTS_PER_DAY),
    ChartScale(6, _SLOTS_PER_DAY),
    ChartScale(_SLOTS_PER_DAY, 7 * _SLOTS_PER_DAY),
    ChartScale(7 * _SLOTS_PER_DAY, 7 * _SLOTS_PER_DAY),
)


class ActivityChart(msgspec.Struct):
    """The post counts of `BAR_COUNT` consecutive bars. The field names are JSON keys."""

    start: datetime
    step_s: int
    period_s: int
    posts: list[int]
    # The baseline: the median of the same bar in earlier periods, or None without any.
    usual: list[float | None]


def choose_chart_scale(
    db: sqlite3.Connection, room_ids: Sequence[int], end: datetime
) -> ChartScale:
    """Return the finest scale whose chart up to `end` has `_MIN_CHART_POSTS` posts, or all."""
    last_slot = _compute_slot(end)
    first_slot = min(_load_first_slots(db, room_ids).values(), default=last_slot)
    for scale in _SCALES:
        start_slot = last_slot - BAR_COUNT * scale.step
        if start_slot <= first_slot:
            break
        post_counts = _count_posts_by_bar(db, room_ids, start_slot, last_slot, scale)
        if sum(post_counts.values()) >= _MIN_CHART_POSTS:
            break
    return scale


def load_activity_chart(
    db: sqlite3.Connection, room_ids: Sequence[int], end: datetime, scale: ChartScale
) -> ActivityChart:
    """Return the summed post counts of `room_ids` at `scale`. The last bar contains `end`."""
    last_bar, lag = _compute_slot(end) // scale.step, scale.period // scale.step
    bars = range(last_bar - BAR_COUNT + 1, last_bar + 1)
    oldest_bar = bars[0] - _BASELINE_PERIODS * lag
    slot_range = oldest_bar * scale.step, (last_bar + 1) * scale.step - 1
    # A baseline excludes the time before a room's first post, so rooms are grouped by first bar.
    rooms_by_first_bar: dict[int, list[int]] = {}
    for room_id, slot in _load_first_slots(db, room_ids).items():
        rooms_by_first_bar.setdefault(max(slot // scale.step, oldest_bar - 1), []).append(room_id)
    counts_by_first_bar = {
        first_bar: _count_posts_by_bar(db, group_room_ids, *slot_range, scale)
        for first_bar, group_room_ids in rooms_by_first_bar.items()
    }

    def compute_baseline(bar: int) -> float | None:
        # A room's first bar is excluded, since its log covers only part of it.
        medians = [
            median(counts.get(earlier_bar, 0) for earlier_bar in earlier_bars)
            for first_bar, counts in counts_by_first_bar.items()
            if (earlier_bars := range(bar - lag, first_bar, -lag)[:_BASELINE_PERIODS])
        ]
        return sum(medians) if medians else None

    step_s = scale.step * SLOT_S
    return ActivityChart(
        datetime.fromtimestamp(bars[0] * step_s, UTC),
        step_s,
        scale.period * SLOT_S,
        [sum(counts.get(bar, 0) for counts in counts_by_first_bar.values()) for bar in bars],
        list(map(compute_baseline, bars)),
    )


def increment_post_counts(
    db: sqlite3.Connection,
    first_seq: int,
    room_ids: Sequence[int],
    times_s: Sequence[float],
    kinds: Sequence[str],
) -> None:
    """Update the post counts and `last_seq` of rooms, given the log's columns from `first_seq`."""
    slots = [int(time_s / SLOT_S) for time_s in times_s]
    post_slots = compress(zip(room_ids, slots, strict=True), [kind == "post" for kind in kinds])
    _apply_deltas(db, Counter(post_slots), dict(zip(room_ids, count(first_seq))))


def decrement_post_counts(
    db: sqlite3.Connection, condition: str, parameters: Mapping[str, object]
) -> None:
    """Subtract the posts that meet the SQL `condition`. Call it before they are erased."""
    rows = db.execute(
        f"""SELECT room, {_SLOT_EXPRESSION}, -count(*) FROM events
        WHERE kind = 'post' AND {condition} GROUP BY 1, 2""",
        parameters,
    )
    _apply_deltas(db, {(room_id, slot): delta for room_id, slot, delta in rows}, {})


def _apply_deltas(
    db: sqlite3.Connection, deltas: Mapping[tuple[int, int], int], last_seqs: Mapping[int, int]
) -> None:
    """Add `deltas`, by `(room_id, slot)`, to the post counts, and store `last_seqs`, by room id."""
    room_deltas = dict.fromkeys(last_seqs, 0)
    for (room_id, _), delta in deltas.items():
        room_deltas[room_id] = room_deltas.get(room_id, 0) + delta
    write_rows(
        db,
        """UPDATE rooms SET posts = posts + column2, last_seq = max(last_seq, column3)
        FROM ({values}) WHERE room = column1""",
        [(room_id, delta, last_seqs.get(room_id, 0)) for room_id, delta in room_deltas.items()],
    )
    write_rows(
        db,
        "INSERT INTO activity {values} ON CONFLICT DO UPDATE SET posts = posts + excluded.posts",
        [(room_id, slot, delta) for (room_id, slot), delta in deltas.items()],
    )


def _count_posts_by_bar(
    db: sqlite3.Connection,
    room_ids: Sequence[int],
    first_slot: int,
    last_slot: int,
    scale: ChartScale,
) -> dict[int, int]:
    rows = db.execute(
        """SELECT slot / ?, sum(posts) FROM activity
        WHERE room IN (SELECT value FROM json_each(?)) AND slot BETWEEN ? AND ? GROUP BY 1""",
        (scale.step, encode_json_text(room_ids), first_slot, last_slot),
    )
    return dict(rows)


def _load_first_slots(db: sqlite3.Connection, room_ids: Sequence[int]) -> dict[int, int]:
    """Return the slot of the first post of each of `room_ids` that has posts."""
    rows = db.execute(
        """SELECT value, (SELECT min(slot) FROM activity WHERE room = value AND posts > 0)
        FROM json_each(?)""",
        (encode_json_text(room_ids),),
    )
    return {room_id: slot for room_id, slot in rows if slot is not None}


def _compute_slot(time: datetime) -> int:
    return int(time.timestamp() / SLOT_S)
