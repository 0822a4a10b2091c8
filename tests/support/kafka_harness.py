"""A real Kafka broker and hubbub subprocesses, for the Kafka tests and benchmarks."""

import re
import socket
import uuid
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec
from kafka import KafkaProducer, TopicPartition

from streams.app.settings import Settings
from streams.runtime.kafka.cluster import KafkaCluster
from streams.runtime.kafka.topics import KafkaTopic, get_retained_offsets, open_topics
from tests.support.processes import HUBBUB_COMMAND, ChildProcess, wait_until

DEPLOY_DIRECTORY = Path(__file__).parents[2] / "deploy"


def find_free_ports(count: int) -> list[int]:
    """Return `count` distinct TCP ports that are currently unused on 127.0.0.1."""
    with ExitStack() as stack:
        servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
        return [stack.enter_context(server).getsockname()[1] for server in servers]


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class WorkerProcess(ChildProcess):
    """A `hubbub worker` process, whose state is parsed from its log."""

    def get_partitions(self) -> list[int]:
        """Return the partitions of the last assignment that the worker logged."""
        self.check_running()
        assignments = re.findall(r"Working on partitions ([\d, ]+)", self.read_output())
        return [int(partition) for partition in assignments[-1].split(",")] if assignments else []

    def get_takeover_times_s(self) -> list[float]:
        """Return the seconds from each partition assignment to the start of consumption."""
        return list(map(float, re.findall(r"Taking over took ([\d.]+) s", self.read_output())))


class Broker:
    """A single-node broker on `port`, with its data in `directory`.

    `properties` are `key=value` strings that override those of deploy/kafka/start.
    """

    def __init__(self, directory: Path, port: int, *properties: str) -> None:
        self.address = f"127.0.0.1:{port}"
        self._port = port
        self._command = [DEPLOY_DIRECTORY / "kafka" / "start", port, directory, *properties]
        self._log_path = directory / "broker.log"

    def __enter__(self) -> Broker:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.child.kill()

    def start(self) -> None:
        """Start or restart the broker, and wait until it accepts connections."""
        self.child = ChildProcess.start(self._command, self._log_path)
        wait_until(self._is_ready)

    def _is_ready(self) -> bool:
        self.child.check_running()
        return is_listening(self._port)


class KafkaHarness(ExitStack):
    """A set of topics with a unique prefix on the broker at `address`.

    Leaving the context kills the processes and closes the producers that it created.
    """

    def __init__(self, address: str, directory: Path, **kafka_settings: object) -> None:
        super().__init__()
        section = {"prefix": uuid.uuid4().hex[:8], **kafka_settings}
        self.address = address
        self.settings = msgspec.convert({"kafka": section}, Settings)
        self.cluster = KafkaCluster(address, self.settings.kafka)
        self.topics = open_topics(self.cluster)
        self.children: list[ChildProcess] = []
        self._config_path = directory / "hubbub.toml"
        lines = (f"{key} = {msgspec.json.encode(value).decode()}" for key, value in section.items())
        self._config_path.write_text("\n".join(["[kafka]", *lines]))

    def start_worker(self, *arguments: object) -> WorkerProcess:
        command = self._build_command("worker", *arguments)
        return self._start_child(WorkerProcess, command, "worker")

    def start_recorder(self, data_directory: Path) -> ChildProcess:
        command = self._build_command("serve", "--data", data_directory, "--port", 0)
        return self.start_process(command, "serve")

    def start_process(self, command: list[object], name: str) -> ChildProcess:
        """Start `command`, with `name` in the name of its log file."""
        return self._start_child(ChildProcess, command, name)

    def create_producer(self, **options: object) -> KafkaProducer:
        """Create a plain `KafkaProducer` with `options`, as a third-party client would."""
        return self.enter_context(closing(self.cluster.create_client(KafkaProducer, **options)))

    def read_records(self, topic: KafkaTopic, partition: int | None = None) -> list:
        """Return the retained records of `partition` of `topic`, by default of all partitions."""
        records = []
        with closing(self.cluster.create_consumer(fetch_max_wait_ms=10)) as consumer:
            for index in range(topic.partition_count) if partition is None else [partition]:
                topic_partition = TopicPartition(topic.name, index)
                offsets = get_retained_offsets(consumer, topic, index)
                consumer.assign([topic_partition])
                consumer.seek(topic_partition, offsets.start)
                while consumer.position(topic_partition) < offsets.stop:
                    records += consumer.poll(100).get(topic_partition, [])
        return records

    def read_json_lines(self, topic: KafkaTopic) -> list[dict]:
        """Return the decoded JSON lines of all records in `topic`."""
        values = (record.value for record in self.read_records(topic))
        return [msgspec.json.decode(line) for value in values for line in value.splitlines()]

    def _build_command(self, *arguments: object) -> list[object]:
        return [*HUBBUB_COMMAND, *arguments, "--kafka", self.address, "--config", self._config_path]

    def _start_child[T: ChildProcess](
        self, child_type: type[T], command: list[object], name: str
    ) -> T:
        log_path = self._config_path.with_name(f"{len(self.children) + 1}-{name}.log")
        child = child_type.start(command, log_path)
        self.children.append(child)
        self.callback(child.kill)
        return child
