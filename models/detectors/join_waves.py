"""`join-wave`: many new accounts join a room within a short window.

An account is new if it appears in no earlier event of the community. Accounts that rejoin after a
netsplit have a leave event, so they do not count, while a raid in the same minute does.
"""

from typing import ClassVar

from models.core.lru import evict_oldest
from models.detectors.detector import Detector
from models.detectors.incidents import MAX_USERS, Sample
from models.detectors.post_context import PostContext
from models.detectors.rooms import BUCKET_S, RoomHistory
from models.detectors.scan import NEW_ACCOUNT_JOIN

IDLE_TIMEOUT_S = 300

_BASELINE_FACTOR = 5
_BASELINE_BUCKETS = 6
# On connection, some platforms send a room's member list as batches of join events.
_MEMBER_LIST_GAP_S, _MAX_MEMBER_LIST_S = 15, 120


class JoinWaveDetector(Detector):
    signals: ClassVar[int] = NEW_ACCOUNT_JOIN

    def check_event(self, post: PostContext) -> None:
        """Record the join of a new account, and report a wave if the room's limits are reached."""
        event, time_s, room, incidents = post.event, post.time_s, post.room, post.incidents
        limits = post.settings.join_wave
        if not limits.enabled or post.is_exempt:
            return
        observed_s = abs(time_s - room.first_event_s)
        if (
            abs(time_s - room.member_list_s) <= _MEMBER_LIST_GAP_S
            and observed_s <= _MAX_MEMBER_LIST_S
        ):
            room.member_list_s = time_s
            # Joins later than `_MEMBER_LIST_GAP_S` after the room's first event count towards
            # the baseline rate.
            if observed_s > _MEMBER_LIST_GAP_S:
                _add_join_to_baseline(room, time_s)
            return
        joins = room.new_account_joins
        while joins and (
            abs(time_s - joins[0].ts.timestamp()) >= limits.window_s or len(joins) >= MAX_USERS
        ):
            _add_join_to_baseline(room, joins.pop(0).ts.timestamp())
        joins.append(Sample.from_event(event))
        if len(joins) < limits.accounts:
            return
        baseline = _estimate_baseline_joins(room, time_s, observed_s, limits.window_s)
        if len(joins) < min(_BASELINE_FACTOR * baseline, MAX_USERS):
            return
        key = "join-wave", event.room
        open_incident = incidents.find_open(key, event.ts)
        is_growing = open_incident and (
            joins[-2].user in open_incident.users or len(open_incident.users) == MAX_USERS
        )
        incident = incidents.report_event(
            key, event, "warning", IDLE_TIMEOUT_S, () if is_growing else joins
        )
        observed = max(len(joins), incident.evidence.get("observed", 0))
        baseline = incident.evidence.get("usual", round(baseline, 1))
        incident.set_explanation(
            f"{observed} accounts never seen before joined in {limits.window_s} s; "
            f"{baseline:g} is usual.",
            observed=observed,
            usual=baseline,
            limit=limits.accounts,
            window_s=limits.window_s,
        )


def _add_join_to_baseline(room: RoomHistory, time_s: float) -> None:
    """Count a new account's join at `time_s` towards the baseline of `room`."""
    bucket = int(time_s // BUCKET_S)
    room.new_accounts_by_bucket[bucket] = room.new_accounts_by_bucket.get(bucket, 0) + 1
    evict_oldest(room.new_accounts_by_bucket, 2 * _BASELINE_BUCKETS)


def _estimate_baseline_joins(
    room: RoomHistory, time_s: float, observed_s: float, window_s: int
) -> float:
    """Return the mean joins of new accounts per `window_s` in about the hour before `time_s`.

    `observed_s` is the time since the first event of `room`.
    """
    bucket = int(time_s // BUCKET_S)
    join_count = sum(
        room.new_accounts_by_bucket.get(bucket - distance, 0)
        for distance in range(_BASELINE_BUCKETS + 1)
    )
    baseline_span_s = min(observed_s, _BASELINE_BUCKETS * BUCKET_S + time_s % BUCKET_S) - window_s
    return join_count * window_s / max(baseline_span_s, window_s)
