from pathlib import PurePath

import pytest

from streams.readers.filenames import parse_log_origin
from tests.support.log_samples import MARCH_2


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/logs/notes.txt", ("notes", None, None)),
        ("/logs/tea/2026-03-02.txt", ("tea", MARCH_2, None)),
        ("/logs/tea/2026/03/02.log.gz", ("tea", MARCH_2, None)),
        ("/logs/2026/03/02/#Tea.txt", ("#tea", MARCH_2, None)),
        ("/logs/2026/#tea.03-02.log", ("#tea", MARCH_2, None)),
        ("/logs/tea-2026-03-02.log", ("tea", MARCH_2, None)),
        ("/logs/wren_libera_#tea_20260302.log", ("#tea", MARCH_2, None)),
        ("/logs/#tea.2026-03.log.1", ("#tea", None, None)),
        ("/backup-2026-03-02/#c++.de.log", ("#c++.de", None, None)),
        ("/logs/meeting-062.log", ("meeting-062", None, None)),
        ("/u/networks/oftc/moddata/log/#tea/2026-03-02.log", ("#tea", MARCH_2, "oftc")),
    ],
)
def test_parse_log_origin_extracts_room_date_and_network(path, expected):
    assert parse_log_origin(PurePath(path)) == expected
