"""`surge`: a room's post rate is far above its baseline for the time of day."""

from collections import Counter
from math import inf
from statistics import median
from typing import ClassVar

from models.core.durations import DAY_S, HOUR_S
from models.detectors.detector import Detector
from models.detectors.incidents import Sample
from models.detectors.post_context import PostContext
from models.detectors.rooms import BASELINE_DAYS, BUCKET_S, RoomHistory
from models.detectors.scan import BUSY_ROOM

IDLE_TIMEOUT_S = 3 * BUCKET_S
# High activity from fewer authors is a flood or an argument, not a surge.
MIN_AUTHORS = 6

_BUCKETS_PER_DAY = DAY_S // BUCKET_S
_BUCKETS_PER_HOUR = HOUR_S // BUCKET_S
_WARMUP_BUCKETS = 3


class SurgeDetector(Detector):
    signals: ClassVar[int] = BUSY_ROOM

    def check_event(self, post: PostContext) -> None:
        """Report a surge if the post count of the bucket of `post` exceeds the room's baseline."""
        room, limits = post.room, post.settings.surge
        bucket, post_count = post.get_room_counter("bucket"), post.get_room_counter("bucket_posts")
        if post_count < limits.posts or not limits.enabled:
            return
        room.posts_by_bucket[bucket] = post_count
        if post.get_room_counter("baseline_bucket") != bucket:
            post.set_room_counter("baseline_bucket", bucket)
            post.set_room_counter("baseline_posts", _compute_last_hour_peak(room, bucket))
            post.set_room_counter("is_baseline_final", False)
        baseline = post.get_room_counter("baseline_posts")
        if post_count < limits.times_usual * baseline:
            return
        if not post.get_room_counter("is_baseline_final"):
            baseline = max(baseline, _compute_median_daily_peak(room, bucket))
            post.set_room_counter("baseline_posts", baseline)
            post.set_room_counter("is_baseline_final", True)
        if post_count >= limits.times_usual * baseline:
            _report_surge(post, post_count, baseline)


def _report_surge(post: PostContext, post_count: int, baseline: float) -> None:
    """Add `post` to its room's surge. A surge opens only if the posts have enough authors."""
    incidents = post.incidents
    key = "surge", post.event.room
    if not incidents.find_open(key, post.event.ts):
        posts_by_author = Counter(sample.user for sample in post.list_room_samples()[-post_count:])
        if (
            len(posts_by_author) < MIN_AUTHORS
            or 2 * max(posts_by_author.values()) > posts_by_author.total()
        ):
            return
    incident = incidents.get_or_open(key, post.event, "info", IDLE_TIMEOUT_S)
    incident.add_sample(Sample.from_event(post.event))
    if post_count > incident.evidence.get("observed", 0):
        incident.set_explanation(
            f"{post_count:,} posts in 10 minutes, where {baseline:,.0f} is usual for this hour.",
            observed=post_count,
            usual=baseline,
            window_s=BUCKET_S,
        )


def _compute_last_hour_peak(room: RoomHistory, bucket: int) -> float:
    """Return the highest post count of `room` in the hour before `bucket`, or inf in warm-up.

    As a lower bound on the baseline, this keeps a gradual increase from raising an alert.
    """
    counts = room.posts_by_bucket
    if len(counts) <= _WARMUP_BUCKETS:
        return inf
    # Skip the previous bucket, which may contain the start of the surge.
    return float(
        max(counts.get(bucket - distance, 0) for distance in range(2, _BUCKETS_PER_HOUR + 1))
    )


def _compute_median_daily_peak(room: RoomHistory, bucket: int) -> float:
    """Return last week's median of the daily peak post count within an hour of `bucket`.

    Days without posts are skipped, since `room` may not have been monitored. If no day remains,
    return the median of all buckets.
    """
    counts = room.posts_by_bucket
    oldest_bucket = min(counts)
    peaks = [
        max(
            counts.get(center_bucket + offset, 0)
            for offset in range(-_BUCKETS_PER_HOUR, _BUCKETS_PER_HOUR + 1)
        )
        for center_bucket in range(
            bucket - BASELINE_DAYS * _BUCKETS_PER_DAY, bucket, _BUCKETS_PER_DAY
        )
        if center_bucket >= oldest_bucket - _BUCKETS_PER_HOUR
        and not counts.keys().isdisjoint(
            range(center_bucket - _BUCKETS_PER_DAY // 2, center_bucket + _BUCKETS_PER_DAY // 2)
        )
    ]
    return float(median(peaks or counts.values()))
