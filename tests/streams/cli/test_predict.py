import json


def test_predict_returns_a_forecast_for_an_unknown_user(hubbub, forum_store):
    _, _, name = forum_store
    forecast = json.loads(hubbub("predict", name + "q", "--json").stdout)
    assert forecast["rooms"] and not forecast["known"]


def test_predict_backtest_identifies_slots_by_their_first_day(hubbub, forum_store):
    result = json.loads(hubbub("predict", "--backtest", "--since", "2026-02-10", "--json").stdout)
    assert list(result["errors"]) == ["pm", "comm", "bpuc", "default"]
    slots = sorted({prediction["slot"] for prediction in result["predictions"]})
    assert slots[:2] == ["2026-02-10", "2026-02-15"]
