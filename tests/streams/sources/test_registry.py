import subprocess
import sys

import pytest

from streams.core.errors import UserError
from streams.readers.options import ReadOptions
from streams.sources.registry import build_sources
from streams.sources.settings import SourceSettings


def build_source_names(directory, *addresses):
    settings = SourceSettings(twitch_server="irc://127.0.0.1")
    return [source.name for source in build_sources(addresses, ReadOptions(), settings, directory)]


def test_build_sources_groups_addresses_by_scheme(tmp_path):
    names = build_source_names(
        tmp_path,
        "twitch://tea",
        "ircs://127.0.0.1/tea",
        str(tmp_path),
        "IRC://127.0.0.1/pots",
        "twitch://coffee",
        "ircs://127.0.0.1/tea",
    )

    assert names == [
        str(tmp_path),
        "ircs://127.0.0.1/#tea",
        "irc://127.0.0.1/#pots",
        "twitch://tea,coffee",
    ]


def test_build_sources_lists_known_schemes_for_unknown_scheme(tmp_path):
    with pytest.raises(UserError, match="Unknown source scheme gopher://") as error_info:
        build_source_names(tmp_path, "gopher://bot:s3cr3t@127.0.0.1/tea")

    assert "irc://, ircs://, twitch://" in str(error_info.value)
    assert "s3cr3t" not in str(error_info.value)


def test_build_sources_lists_known_schemes_for_missing_path(tmp_path):
    with pytest.raises(UserError, match=r"missing\.log is not a file.*ircs://"):
        build_source_names(tmp_path, str(tmp_path / "missing.log"))


def test_registry_import_loads_no_source():
    code = "import sys, streams.sources.registry; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert {name for name in modules if name.startswith("streams.sources.")} == {
        "streams.sources.base",
        "streams.sources.registry",
        "streams.sources.settings",
    }
