"""Reports violations of the per-account rate limits: `flood`, `repeat` and `mention-spam`.

A regular's limits are twice a newcomer's. Accounts that exceed the same limit in one room share an
incident, so a raid is one alert. An account that exceeds two limits also has one alert, of the more
severe kind.
"""

from bisect import bisect_left

from models.detectors.incidents import MAX_SAMPLES, MAX_USERS, Incident
from models.detectors.post_context import PostContext

IDLE_TIMEOUT_S = 300

# By alert kind, in ascending order of severity.
_SUMMARY_TEMPLATES = {
    "repeat": "posted the same text {observed} times in {window_s} s",
    "flood": "made {observed} posts in {window_s} s",
    "mention-spam": "named {observed} people in {window_s} s",
}


def report_violation(kind: str, post: PostContext, **evidence: int) -> None:
    """Add `post` to an incident of `kind`, retaining the `evidence` with the highest `observed`."""
    incident = _add_to_incident(kind, post, evidence["window_s"])
    if incident.kind != kind:
        return
    previous = incident.evidence
    if not previous:
        incident.evidence = evidence | {
            "usual": _compute_baseline(post, incident, evidence["window_s"])
        }
    elif evidence["observed"] > previous["observed"]:
        is_same_window = evidence["window_s"] == previous["window_s"]
        baseline = (
            previous["usual"]
            if is_same_window
            else _compute_baseline(post, incident, evidence["window_s"])
        )
        incident.evidence = evidence | {"usual": baseline}
    account_count = len(incident.users)
    subject = "One account" if account_count == 1 else f"The worst of {account_count:,} accounts"
    incident.summary = f"{subject} {_SUMMARY_TEMPLATES[kind].format(**incident.evidence)}."


def _add_to_incident(kind: str, post: PostContext, window_s: int) -> Incident:
    """Add `post` to the open incident that lists its author, or else to the room's for `kind`."""
    event, incidents = post.event, post.incidents
    account = post.shared.flag_account(event.user)
    key = kind, event.room
    current_incident = incidents.find_open(account.rate_limit_key, event.ts)
    if not current_incident or (
        event.user not in current_incident.users and len(current_incident.users) < MAX_USERS
    ):
        account.rate_limit_key = key
        earlier_samples = [
            sample
            for sample in post.list_room_samples()[:-1]
            if sample.user == event.user and abs(post.time_s - sample.ts.timestamp()) < window_s
        ][1 - MAX_SAMPLES :]
        return incidents.report_event(key, event, "warning", IDLE_TIMEOUT_S, earlier_samples)
    kinds = list(_SUMMARY_TEMPLATES)
    is_more_severe = kinds.index(kind) > kinds.index(current_incident.kind)
    if (
        is_more_severe
        and len(current_incident.users) == 1
        and not incidents.find_open(key, event.ts)
    ):
        incidents.reclassify_incident(account.rate_limit_key, key)
        account.rate_limit_key = key
    return incidents.report_event(account.rate_limit_key, event, "warning", IDLE_TIMEOUT_S)


def _compute_baseline(post: PostContext, incident: Incident, window_s: int) -> float:
    """Return the baseline for `incident` from the recent posts in the room of `post`.

    This is the highest count within `window_s` of any account outside the incident, or for mention
    spam the mean number of mentions per post.
    """
    if incident.kind == "mention-spam":
        post_count: float = sum(post.list_room_counters("posts_by_reputation"))
        mention_count: float = post.get_room_counter("mention_count")
        return round(mention_count / post_count, 2)
    times_s: dict[tuple[str, str], list[float]] = {}
    for sample in post.list_room_samples():
        if sample.user not in incident.users:
            text = sample.text if incident.kind == "repeat" else ""
            times_s.setdefault((sample.user, text), []).append(sample.ts.timestamp())
    window_counts = (
        bisect_left(timestamps, start_s + window_s) - start_index
        for timestamps in map(sorted, times_s.values())
        for start_index, start_s in enumerate(timestamps)
    )
    return max(window_counts, default=0)
