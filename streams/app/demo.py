"""Sets up the demo: a simulated community that resumes where an earlier run ended."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
lazy from kafka import TopicPartition

from models.core.events import InvalidEventError, decode_event
from streams.app.service import OpenConsoleServer, run_service
from streams.app.settings import Settings, load_settings
from streams.core.errors import Hint, UserError
from streams.core.protocols import ResultListener
from streams.runtime.kafka.settings import KafkaSettings
from streams.sources.simulated import DEMO_COMMUNITY, SimulatorSource
from streams.store.database import open_store_exclusive
from streams.store.event_log import iter_event_keys
lazy from streams.runtime.kafka.cluster import KafkaCluster
lazy from streams.runtime.kafka.topics import get_retained_offsets, open_topics

_MAX_ANALYSIS_INTERVAL_S = 60.0
# The simulation's start in seconds since the epoch, then a counter.
_SIMULATED_ID_PATTERN = re.compile(r"\d{10}-\d+")
_POLL_TIMEOUT_MS = 1_000


@dataclass(frozen=True)
class Demo:
    """A demo that is ready to serve. `source` emits history until `live_start`, then live chat."""

    data_directory: Path
    settings: Settings
    settings_path: Path | None
    kafka_address: str | None
    source: SimulatorSource
    live_start: datetime

    def serve_until_stopped(
        self,
        open_server: OpenConsoleServer,
        listener: ResultListener,
        on_listening: Callable[[str], None],
    ) -> None:
        """Run the service, passing results to `listener` and the server's URL to `on_listening`."""
        run_service(
            self.data_directory,
            self.settings,
            partial(_load_demo_settings, self.settings_path),
            open_server,
            self.kafka_address,
            [self.source],
            [listener],
            on_listening=on_listening,
        )


class _EventKey(NamedTuple):
    community: str
    room: str
    id: str
    time_s: float


@contextmanager
def open_demo(
    data_directory: Path | None,
    settings_path: Path | None,
    kafka_address: str | None,
    seed: int,
    speed: float,
) -> Iterator[Demo]:
    """Yield the demo of the community that `seed` generates, at `speed` times real time.

    Without `data_directory`, its store is temporary. With `kafka_address`, a worker process runs
    until the context exits.
    """
    settings = _load_demo_settings(settings_path)
    with ExitStack() as stack:
        data_directory = data_directory or Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="hubbub-demo-"))
        )
        history_end = find_history_end(data_directory, kafka_address, settings.kafka)
        # An earlier run with a `speed` above 1 ends in the future.
        live_start = max(datetime.now(UTC), history_end)
        source = SimulatorSource(seed, live_start, speed, history_end)
        if kafka_address:
            stack.enter_context(_spawn_worker(kafka_address, settings_path))
        yield Demo(data_directory, settings, settings_path, kafka_address, source, live_start)


def find_history_end(
    data_directory: Path, kafka_address: str | None, settings: KafkaSettings
) -> datetime:
    """Return the latest simulated timestamp in the store or at `kafka_address`, or else the epoch.

    Raise `UserError` if either holds events that no demo produced.
    """
    end_s = _scan_store(data_directory)
    if kafka_address:
        end_s = max(end_s, _scan_events_topic(kafka_address, settings))
    return datetime.fromtimestamp(end_s, UTC)


def _load_demo_settings(settings_path: Path | None) -> Settings:
    """Load `settings_path`, with the analysis interval capped and notifications disabled."""
    settings = load_settings(settings_path)
    interval_s = min(settings.analyses.interval_s, _MAX_ANALYSIS_INTERVAL_S)
    # Simulated incidents must not be delivered to any destination.
    return replace(settings, notify={}, analyses=replace(settings.analyses, interval_s=interval_s))


@contextmanager
def _spawn_worker(kafka_address: str, settings_path: Path | None) -> Iterator[None]:
    """Run a worker for `kafka_address` as a child process, and terminate it on exit."""
    command = [sys.executable, "-m", "streams", "worker", "--kafka", kafka_address]
    if settings_path:
        command += ["--config", str(settings_path)]
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.terminate()


def _find_latest_time_s(events: Iterable[_EventKey], foreign_event_error: UserError) -> float:
    """Return the latest time of `events`. Raise `foreign_event_error` if one is not simulated."""
    latest_s = 0.0
    for event in events:
        if event.community != DEMO_COMMUNITY:
            raise foreign_event_error
        # Admin events, such as verdicts given in the console, have no room.
        if event.room:
            if not _SIMULATED_ID_PATTERN.match(event.id):
                raise foreign_event_error
            latest_s = max(latest_s, event.time_s)
    return latest_s


def _scan_store(data_directory: Path) -> float:
    """Return the latest simulated time in the store in `data_directory`, in epoch seconds."""
    foreign_event_error = UserError(
        f"{data_directory} holds events that are not from the demo, and simulated events would "
        "mix with them.",
        Hint.DATA_DIRECTORY,
    )
    with open_store_exclusive(data_directory) as db, closing(iter_event_keys(db)) as rows:
        return _find_latest_time_s(map(_EventKey._make, rows), foreign_event_error)


def _scan_events_topic(kafka_address: str, settings: KafkaSettings) -> float:
    """Return the latest simulated time in the events topic at `kafka_address`, in epoch seconds."""
    cluster = KafkaCluster(kafka_address, settings)
    with cluster.translate_errors():
        topic = open_topics(cluster).events
        foreign_event_error = UserError(
            f"Topic {topic.name} holds events that are not from the demo, and simulated events "
            "would mix with them. Give the demo settings with another `prefix` under [kafka]."
        )
        with closing(cluster.create_consumer()) as consumer:
            offsets = {
                index: get_retained_offsets(consumer, topic, index)
                for index in range(topic.partition_count)
            }
            partition = TopicPartition(topic.name, topic.get_partition(DEMO_COMMUNITY))
            demo_offsets = offsets.pop(partition.partition)
            # An end offset also counts the records that retention has deleted.
            if any(other_offsets.stop for other_offsets in offsets.values()):
                raise foreign_event_error
            consumer.assign([partition])
            consumer.seek(partition, demo_offsets.start)
            latest_s = 0.0
            while consumer.position(partition) < demo_offsets.stop:
                for record in consumer.poll(_POLL_TIMEOUT_MS).get(partition, ()):
                    events = _decode_event_keys(record.value or b"", foreign_event_error)
                    latest_s = max(latest_s, _find_latest_time_s(events, foreign_event_error))
            return latest_s


def _decode_event_keys(record_value: bytes, decode_error: UserError) -> Iterator[_EventKey]:
    """Yield the key of each line of `record_value`. Raise `decode_error` for an invalid one."""
    try:
        for event in map(decode_event, record_value.splitlines()):
            yield _EventKey(event.community, event.room, event.id, event.ts.timestamp())
    except InvalidEventError:
        raise decode_error from None
