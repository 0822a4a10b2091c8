"""`repeat`: an account posts the same text again and again."""

from typing import ClassVar

from models.detectors.detector import Detector
from models.detectors.post_context import PostContext
from models.detectors.rate_limits import report_violation
from models.detectors.rooms import LINK_WINDOW_FACTOR
from models.detectors.scan import REPEATED_TEXT
from models.features.fingerprints import MIN_LETTERS


class RepeatDetector(Detector):
    signals: ClassVar[int] = REPEATED_TEXT

    def check_event(self, post: PostContext) -> None:
        """Report a repeat if the text of `post` reaches the limit among its author's posts."""
        limits = post.settings.repeat
        if not limits.enabled:
            return
        # Link spam is posted slowly.
        is_newcomer_link = post.links and not post.is_regular
        window_s = limits.window_s * (LINK_WINDOW_FACTOR if is_newcomer_link else 1)
        text_hashes = [
            text_hash
            for time_s, text_hash in post.list_author_posts()
            if abs(post.time_s - time_s) < window_s
        ]
        post_count, limit = text_hashes.count(text_hashes[-1]), limits.posts * _get_multiplier(post)
        # Require a majority: pasted code also repeats lines, but among many distinct ones.
        if post_count >= limit and 2 * post_count > len(text_hashes):
            report_violation("repeat", post, observed=post_count, limit=limit, window_s=window_s)


def _get_multiplier(post: PostContext) -> int:
    """Return the factor by which the repeat limit is raised for `post`.

    It is 1 for a link even from a regular, whose account may be compromised.
    """
    if post.links:
        return 1
    mitigating_factors: tuple[bool, ...] = (
        post.is_regular,
        post.batch.fingerprints["letter_count"].item(post.row) < MIN_LETTERS,
        post.scan.rows["is_room_repetitive"].item(post.row),
    )
    return 1 << sum(mitigating_factors)
