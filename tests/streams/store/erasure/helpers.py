"""Submits events to a store, and searches its files for erased text."""

from streams.app.settings import Settings
from streams.runtime.embedded import open_embedded_runtime
from streams.store import snapshots
from streams.store.database import open_store, open_store_exclusive


def submit_events(directory, events, settings=None):
    with (
        open_store_exclusive(directory) as db,
        open_embedded_runtime(db, settings or Settings()) as runtime,
    ):
        runtime.submit(events)


def find_in_files(directory, secrets):
    """Return the `secrets` that are in a file under `directory`, or in its compressed snapshot."""
    stored = b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file())
    with open_store(directory) as db:
        stored += snapshots.load_snapshot(db, "default")[1] or b""
    return [secret for secret in secrets if secret.encode() in stored]
