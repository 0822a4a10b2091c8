"""Builds sources from their addresses, by URL scheme.

To add a source, write a module with a `SourceBuilder` and add its scheme to `_BUILDERS_BY_SCHEME`.
"""

import pkgutil
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from streams.core.errors import UserError
from streams.readers.options import ReadOptions
from streams.sources.base import Source, SourceContext
from streams.sources.settings import SourceSettings

# A builder receives all of its addresses in one call, so that they can share a connection.
type SourceBuilder = Callable[[Sequence[str], SourceContext], Sequence[Source]]

# Each builder is named as `module:function`, and is imported only if an address needs it.
_PATH_BUILDER = "streams.sources.log_tail:build_log_sources"
_BUILDERS_BY_SCHEME = {
    "irc": "streams.sources.irc.connection:build_irc_sources",
    "ircs": "streams.sources.irc.connection:build_irc_sources",
    "twitch": "streams.sources.irc.connection:build_twitch_sources",
}
_URL_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")


def build_sources(
    addresses: Sequence[str], options: ReadOptions, settings: SourceSettings, data_directory: Path
) -> list[Source]:
    """Return the sources for the distinct `addresses`: paths first, then URLs in registry order."""
    addresses_by_builder: dict[str, list[str]] = {
        builder_name: [] for builder_name in (_PATH_BUILDER, *_BUILDERS_BY_SCHEME.values())
    }
    for address in dict.fromkeys(addresses):
        addresses_by_builder[_find_builder_name(address)].append(address)
    context = SourceContext(options, settings, data_directory)
    sources: list[Source] = []
    for builder_name, builder_addresses in addresses_by_builder.items():
        if builder_addresses:
            builder: SourceBuilder = pkgutil.resolve_name(builder_name)
            sources += builder(builder_addresses, context)
    return sources


def _find_builder_name(address: str) -> str:
    """Return the builder for `address`. Raise `UserError` for an unknown scheme or missing path."""
    known_schemes = ", ".join(f"{scheme}://" for scheme in _BUILDERS_BY_SCHEME)
    if match := _URL_SCHEME.match(address):
        scheme = match[1].lower()
        if scheme not in _BUILDERS_BY_SCHEME:
            # The rest of the address is omitted, since it may contain a secret.
            raise UserError(f"Unknown source scheme {scheme}://. Known schemes: {known_schemes}.")
        return _BUILDERS_BY_SCHEME[scheme]
    path = Path(address)
    if not (path.is_file() or path.is_dir()):
        raise UserError(
            f"{path} is not a file, a directory or a URL. Known schemes: {known_schemes}."
        )
    return _PATH_BUILDER
