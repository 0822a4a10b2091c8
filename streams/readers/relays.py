"""Unwraps posts that a relay bot forwards from another network."""

import re
from collections.abc import Collection

from models.core.events import Event

_RELAYED_POST = re.compile(r"(?:\[[^\]]+\] ?)?<(?P<user>[^>]+)>(?: |$)|\* (?P<actor>\S+) ")
# Relays insert these into names, so that authors are not highlighted by their own posts.
_ZERO_WIDTH_CHARACTERS = dict.fromkeys([0x200B, 0x200C, 0x200D, 0x2060, 0xFEFF])


def unwrap_relayed_post(event: Event, relays: Collection[str]) -> None:
    """If `event` is a `<name> text` post by one of `relays`, attribute it to `name`, in place.

    `relays` must be lowercase.
    """
    if event.user.lower() not in relays and (event.name or "").lower() not in relays:
        return
    if event.text and (match := _RELAYED_POST.match(event.text)):
        event.user = (match["user"] or match["actor"]).translate(
            _ZERO_WIDTH_CHARACTERS
        ) or event.user
        event.text = event.text[match.end() :]
        event.action = event.action or bool(match["actor"])
        # These describe the relay's account, whose moderator status would exempt every author.
        event.name = event.attrs = None
