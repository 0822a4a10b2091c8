"""Raises a `rule` alert when a new account matches a configured rule.

The alert is raised as soon as the match is final: immediately for `links >= 1`, and at the end of
probation for `posts < 3`, which every account satisfies initially.
"""

from datetime import UTC, datetime
from functools import lru_cache, partial

import msgspec

from models.batch import Batch
from models.core.events import Event
from models.core.expiry import Expiry
from models.core.redactions import Redactions
from models.core.state import SectionFormat, StoredState
from models.detectors.incidents import IncidentTracker, Sample, expire_sample_text, redact_samples
from models.detectors.migrations import drop_rule_text_index
from models.detectors.settings import AlertSettings, Rule, format_conditions, is_exempt
from models.features.account_features import AccountProfile
from models.features.new_account_tracker import NewAccountTracker
from models.features.registry import AccountRegistry, FirstPost
from models.features.settings import ProbationSettings
from models.model import Model

# Matches of one rule within this many seconds of each other form one incident.
IDLE_TIMEOUT_S = 600


class ProbationRecord(StoredState):
    """An account on probation: its latest post, and the rules already reported for it."""

    post_count: int = msgspec.field(name="posts")
    latest_post: Sample = msgspec.field(name="latest")
    matched_rules: list[str] = msgspec.field(default_factory=list, name="raised")


class RuleState(StoredState):
    """The stored state of the rule model in one community."""

    registry: AccountRegistry = msgspec.field(default_factory=AccountRegistry, name="register")
    # None while no rule applies to the community.
    tracker: NewAccountTracker | None = msgspec.field(default=None, name="probation")
    records: dict[str, ProbationRecord] = msgspec.field(default_factory=dict, name="cases")
    incidents: IncidentTracker = msgspec.field(default_factory=IncidentTracker)


class RuleModel(Model[RuleState]):
    """Evaluates the configured rules on a community's new accounts. Runs after `DetectorModel`."""

    section = SectionFormat("rules", version=3, migrations={2: drop_rule_text_index})

    def __init__(
        self,
        community: str,
        rules: tuple[Rule, ...],
        probation: ProbationSettings,
        alerts: AlertSettings,
    ) -> None:
        super().__init__(community, RuleState())
        self._rules = [
            (rule.name or format_conditions(rule.when), rule.is_deferred, rule)
            for rule in rules
            if not rule.communities or community in rule.communities
        ]
        self._probation = probation
        self._get_room_settings = lru_cache(partial(alerts.resolve_room_settings, community))

    def update(self, batch: Batch) -> None:
        """Update the new accounts' profiles from `batch`, and write alerts for matches to it."""
        state = self.state
        first_posts = state.registry.record_batch(batch)
        if not self._rules:
            # Untracked posts would invalidate the counts, so discard them. A batch without posts,
            # as from `hubbub mark` run without the settings, leaves them valid.
            if state.tracker and batch.rows_by_room:
                state.tracker, state.records = None, {}
            return
        state.tracker = state.tracker or NewAccountTracker()
        first_posts = {
            row: first_post
            for row, first_post in first_posts.items()
            if not self._is_exempt(first_post)
        }
        for row, profile, is_final, time_s in state.tracker.track_batch(
            batch, first_posts, self._probation
        ):
            record = self._update_record(profile, batch.events[row])
            for name, is_deferred, rule in self._rules:
                if (
                    (is_final or not is_deferred)
                    and name not in record.matched_rules
                    and _matches_rule(rule, profile)
                ):
                    record.matched_rules.append(name)
                    self._report_match(name, rule, record.latest_post, time_s)
            if is_final:
                del state.records[profile.user]
        state.incidents.publish_alerts(self.community, batch)

    def enforce_limits(self) -> None:
        self.state.registry.enforce_limits()

    def forget_user(self, user: str) -> None:
        state = self.state
        state.registry.forget_user(user)
        if state.tracker:
            state.tracker.forget_user(user)
        state.records.pop(user, None)
        state.incidents.forget_user(user)

    def expire_posts(self, expiry: Expiry) -> None:
        state = self.state
        if state.tracker:
            for profile in list(state.tracker.profiles.values()):
                if expiry.covers(profile.first_post_s):
                    state.tracker.forget_user(profile.user)
                    state.records.pop(profile.user, None)
        expire_sample_text((record.latest_post for record in state.records.values()), expiry)
        state.incidents.expire_text(expiry)

    def redact(self, redactions: Redactions) -> None:
        state = self.state
        if state.tracker:
            for profile in state.tracker.profiles.values():
                profile.rooms = redactions.redact_room_keys(profile.rooms)
        redact_samples((record.latest_post for record in state.records.values()), redactions)
        state.incidents.redact(redactions)

    def drop_room(self, room: str) -> None:
        """Do nothing: this model has no per-room state."""

    def _is_exempt(self, first_post: FirstPost) -> bool:
        """Return whether the author of `first_post` is exempt, given its join attributes too."""
        post = msgspec.structs.replace(first_post.post, attrs=first_post.join_record.attrs)
        return is_exempt(post, self._get_room_settings(post.room))

    def _update_record(self, profile: AccountProfile, event: Event) -> ProbationRecord:
        """Return the record for `profile`, sampling `event` if it increased the post count."""
        record = self.state.records.get(profile.user)
        if record is None or record.post_count != profile.posts:
            matched_rules = record.matched_rules if record else []
            record = self.state.records[profile.user] = ProbationRecord(
                profile.posts, Sample.from_event(event), matched_rules
            )
        return record

    def _report_match(self, name: str, rule: Rule, post: Sample, time_s: float) -> None:
        """Report that the author of `post` matched `rule`, called `name`, at `time_s`."""
        # Extend the incident to the time of the match, so that a deferred alert is not already
        # closed when it is published.
        ts = datetime.fromtimestamp(time_s, UTC)
        match_event = Event(
            id=post.id, ts=ts, community=self.community, room=post.room, user=post.user
        )
        incidents = self.state.incidents
        incident = incidents.report_event(
            ("rule", name), match_event, rule.severity, IDLE_TIMEOUT_S, earlier_samples=[post]
        )
        account_count = len(incident.users)
        subject = (
            "A new account matches"
            if account_count == 1
            else f"{account_count:,} new accounts match"
        )
        incident.set_explanation(
            f"{subject} the rule “{name}”.",
            rule=name,
            conditions=list(map(str, rule.when)),
            observed=account_count,
        )


def _matches_rule(rule: Rule, profile: AccountProfile) -> bool:
    """Return whether `profile` satisfies every condition of `rule`."""
    return all(
        condition.matches_value(profile.get_feature(condition.feature)) for condition in rule.when
    )
