"""`flood`: an account posts too fast."""

from typing import ClassVar

from models.core.durations import MINUTE_S
from models.detectors.detector import Detector
from models.detectors.post_context import PostContext
from models.detectors.rate_limits import report_violation
from models.detectors.scan import FAST_POSTS

# The maximum duration of a multi-line paste.
_MAX_PASTE_S = 30


class FloodDetector(Detector):
    signals: ClassVar[int] = FAST_POSTS

    def check_event(self, post: PostContext) -> None:
        """Report a flood if the author of `post` has reached a limit on the post rate.

        The short window applies only if the timestamp resolution is no longer.
        """
        limits = post.settings.flood
        if not limits.enabled:
            return
        ages_s = [abs(post.time_s - time_s) for time_s, _ in post.list_author_posts()]

        def count_posts(window_s: int) -> int:
            return len([age_s for age_s in ages_s if age_s < window_s])

        if post.is_regular:
            # With minute resolution, the extra second includes the previous timestamp.
            limit, window_s = 2 * limits.posts_per_minute, MINUTE_S
            post_count = count_posts(window_s + 1)
            if post_count == count_posts(_MAX_PASTE_S):
                return
        else:
            limit, window_s = limits.posts, limits.window_s
            resolution_s = post.batch.resolutions_s.item(post.row)
            post_count = count_posts(window_s) if resolution_s <= window_s else 0
            if post_count < limit:
                limit, window_s = limits.posts_per_minute, MINUTE_S
                post_count = count_posts(window_s)
        if post_count >= limit:
            report_violation("flood", post, observed=post_count, limit=limit, window_s=window_s)
