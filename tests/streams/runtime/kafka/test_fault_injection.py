from tests.support.kafka_broker import require_java_and_maven
from tests.support.kafka_faults import run_with_faults


def test_kafka_runtime_loses_and_duplicates_nothing_under_each_fault(tmp_path):
    """The test starts its own broker, since one of the faults restarts it."""
    require_java_and_maven()
    report = run_with_faults(tmp_path, event_count=12_000, fault_count=6, seed=1)
    assert len(report.fault_counts) == 6
    for name, comparison in report.comparisons.items():
        assert comparison.row_count > 0 == comparison.mismatch_count, name
