import logging

from streams.runtime.kafka.library_logs import forward_errors


def test_forward_errors_logs_each_error_once_with_its_cause(caplog):
    forward_errors(["example_library"])
    logger = logging.getLogger("example_library.consumer")
    logger.warning("Rebalancing")
    logger.error("OffsetCommit failed before join, ignoring: %s", "rebalance")
    for attempt in range(3):
        logger.error("Fetch %d failed", attempt, exc_info=OSError("reset"))
    messages = [
        record.getMessage() for record in caplog.records if record.name.startswith("streams.")
    ]
    assert messages == ["example_library.consumer: Fetch 0 failed (OSError('reset'))"]
