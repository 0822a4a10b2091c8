import pkgutil
import subprocess
import sys
from typing import get_args

import pytest

from streams.core.errors import Hint
from streams.readers import formats
from streams.readers.context import ReadContext
from streams.readers.errors import UnreadableFileError
from streams.readers.files import LogFile
from streams.readers.logs import MergedLogs
from streams.readers.options import ReadOptions
from streams.readers.registry import FORMATS, FormatName, create_line_parser
from tests.support.log_samples import TIME_TAG, expect_hint, make_event_line


def test_load_reader_imports_no_other_format_libraries(reader):
    script = (
        f"import sys, pathlib; from streams.readers.logs import {MergedLogs.__name__}, ReadOptions;"
        f"list({MergedLogs.__name__}([pathlib.Path(sys.argv[1])], ReadOptions(), print));"
        "print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, reader.write_file("log", make_event_line())]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "streams.readers.formats.event_file" in loaded
    assert not loaded & {"chardet", "clevercsv", "dateutil", "lxml", "selectolax"}


def test_registry_lists_every_format_module():
    module_names = {module.name for module in pkgutil.iter_modules(formats.__path__)}
    assert {spec.module_name for spec in FORMATS.values()} == module_names
    assert get_args(FormatName) == tuple(FORMATS)


@pytest.mark.parametrize("spec", FORMATS.values(), ids=FORMATS)
def test_format_module_defines_the_functions_of_its_spec(spec):
    module = spec.load_module()
    assert callable(module.read_events)
    assert hasattr(module, "create_line_parser") == spec.is_followable


def test_load_reader_gives_format_hint_for_unknown_content(reader):
    with expect_hint(Hint.FORMAT):
        reader.read_content("log", "Dear diary\n")


@pytest.mark.parametrize(
    "line", [make_event_line().strip(), "2026-03-02 10:00 <wren> hi", f"{TIME_TAG} :wren JOIN #tea"]
)
def test_create_line_parser_selects_the_detected_format(reader, line):
    context = ReadContext(LogFile(reader.write_file("log", f"{line}\n")), ReadOptions(), print)
    parser = create_line_parser(context, [line])
    assert [parsed.user for parsed in parser.parse_line(line) + parser.flush()] == ["wren"]


def test_create_line_parser_raises_for_unfollowable_format(reader):
    context = ReadContext(LogFile(reader.write_file("log", "ts,user\n")), ReadOptions(), print)
    with pytest.raises(UnreadableFileError, match=r"is csv.*not followed"):
        create_line_parser(context, ["ts,user"])
