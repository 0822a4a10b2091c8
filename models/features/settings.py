"""The `[probation]` section of the settings. See `docs/reference/settings.md`."""

from typing import Annotated

import msgspec

from models.core.durations import DAY_S


class ProbationSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Probation ends after `posts` posts, or `window_s` seconds after the first post."""

    posts: Annotated[int, msgspec.Meta(ge=1, le=100)] = 10
    window_s: Annotated[int, msgspec.Meta(ge=1, le=30 * DAY_S)] = 3_600
