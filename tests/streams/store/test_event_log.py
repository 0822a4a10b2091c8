from datetime import datetime

import pytest

from streams.app.settings import Settings
from streams.runtime.embedded import EmbeddedRuntime, open_embedded_runtime
from streams.store import command_queue
from streams.store.database import open_store_exclusive
from streams.store.event_log import iter_event_batches
from streams.store.rooms import count_posts
from tests.support.events import make_event


@pytest.mark.parametrize("ts", ["1899-12-31T23:00:00Z", "9000-01-01T04:59:59Z"])
def test_recovery_reads_stored_events_that_input_validation_rejects(tmp_path, ts):
    post, verdict = make_event(1), make_event(2, text=None, room="", kind="verdict", target="spam")
    post.ts = verdict.ts = datetime.fromisoformat(ts)
    with open_store_exclusive(tmp_path) as db:
        EmbeddedRuntime(db, Settings()).submit([post])  # ends without a snapshot, as in a crash
        command_queue.enqueue_event(db, verdict)

    with open_store_exclusive(tmp_path) as db, open_embedded_runtime(db, Settings()) as runtime:
        command_queue.submit_queued_events(db, runtime.submit)
        runtime.submit([make_event(3)])
        assert list(iter_event_batches(db, "default", 0)) == [[post, verdict, make_event(3)]]
        assert count_posts(db, "default") == 2


def test_iter_event_batches_limits_batch_bytes(tmp_path):
    with open_store_exclusive(tmp_path) as db:
        EmbeddedRuntime(db, Settings()).submit(
            [make_event(n, text=" " * 199_000) for n in range(25)]
        )
        assert list(map(len, iter_event_batches(db, "default", 0))) == [22, 3]
