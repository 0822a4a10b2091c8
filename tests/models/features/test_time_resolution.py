from models.batch import Batch
from models.features.time_resolution import TimeResolutionModel
from tests.support.events import make_event


def infer_resolutions(times_s):
    batch = Batch([make_event(index, offset_s=offset_s) for index, offset_s in enumerate(times_s)])
    TimeResolutionModel("default").update(batch)
    return list(batch.resolutions_s)


def test_resolution_is_one_minute_until_timestamp_has_seconds():
    assert infer_resolutions([0, 0, 60, 67, 120]) == [60, 60, 60, 1, 1]


def test_resolution_is_unaffected_by_burst_at_whole_minute():
    assert set(infer_resolutions([59] + [60] * 30)) == {1}


def test_resolution_reverts_to_one_minute_after_whole_minute_streak():
    assert infer_resolutions([7, 60, 120, 180, 240]) == [1, 1, 1, 1, 60]
