import logging

from streams.runtime import precompile


def test_precompile_kernels_reports_each_group_on_first_call_only(tmp_path, monkeypatch, caplog):
    marker_path = tmp_path / "marker"
    monkeypatch.setattr(precompile, "get_cache_marker", lambda _kernel: marker_path)
    caplog.set_level(logging.INFO, precompile.__name__)

    precompile.precompile_kernels()
    precompile.precompile_kernels()

    first_message, *progress_messages = caplog.messages
    assert first_message.startswith("Compiling the models")
    assert [text.split(":")[0].strip() for text in progress_messages] == [
        "1 of 3",
        "2 of 3",
        "3 of 3",
    ]
    assert marker_path.exists()
