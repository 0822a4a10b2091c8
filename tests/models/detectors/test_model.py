from models.batch import Batch
from models.detectors import model
from models.detectors.model import DetectorModel
from tests.models.detectors.scenario import ScenarioBuilder


def count_checked_events(scenario, monkeypatch):
    """Return the number of times that the kernel stops on the events of `scenario`."""
    rows, make_context = [], model.PostContext
    monkeypatch.setattr(
        model, "PostContext", lambda scan, row: rows.append(row) or make_context(scan, row)
    )
    assert not scenario.detect_alerts()
    return len(rows)


def test_kernel_does_not_stop_at_ordinary_posts(monkeypatch):
    scenario = ScenarioBuilder().add_background_posts(1_000)

    assert count_checked_events(scenario, monkeypatch) < 20


def test_kernel_does_not_stop_at_copies_in_repetitive_room(monkeypatch):
    scenario = ScenarioBuilder()
    scenario.add_event_per_user(scenario.generate_usernames(1_000), "what a great play")

    assert count_checked_events(scenario, monkeypatch) < 20


def test_sample_pool_is_bounded_with_single_event_batches():
    scenario = ScenarioBuilder().add_background_posts(1_000)
    detectors = DetectorModel("c", scenario.settings)
    for event in scenario.events:
        detectors.update(Batch([event]))

    assert len(detectors.state.shared.sample_pool.samples) < 500
