"""`mention-spam`: an account names many users."""

from typing import ClassVar

from models.core.durations import MINUTE_S
from models.detectors.detector import Detector
from models.detectors.post_context import PostContext, SharedState
from models.detectors.rate_limits import report_violation
from models.detectors.scan import MANY_MENTIONS

_MAX_RECENT_MENTIONS = 20


class MentionSpamDetector(Detector):
    signals: ClassVar[int] = MANY_MENTIONS

    # By user, the timestamp and mention count of each recent post that mentioned several users.
    recent_mentions: dict[str, list[tuple[float, int]]] = {}

    def check_event(self, post: PostContext) -> None:
        """Report `post` if its mentions reach the limit, or a minute's total twice that.

        Only posts with several mentions count towards the total.
        """
        limits, user = post.settings.mention_spam, post.event.user
        mention_count = post.scan.rows["mention_count"].item(post.row)
        if not limits.enabled:
            return
        entries = [
            entry
            for entry in self.recent_mentions.get(user, ())
            if abs(post.time_s - entry[0]) < MINUTE_S
        ][-_MAX_RECENT_MENTIONS:]
        entries.append((post.time_s, mention_count))
        self.recent_mentions[user] = entries
        limit = limits.people * (2 if post.is_regular else 1)
        total_count = sum(count for _, count in entries)
        if mention_count >= limit or total_count >= 2 * limit:
            report_violation(
                "mention-spam", post, observed=total_count, limit=limit, window_s=MINUTE_S
            )

    def enforce_limits(self, shared: SharedState) -> None:
        shared.features.accounts.drop_evicted_users(self.recent_mentions)

    def forget_user(self, user: str) -> None:
        self.recent_mentions.pop(user, None)
