"""Publishes events to Kafka, for workers to process."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from models.core.events import Event, encode_events
from streams.core.rejected import RejectedLine
from streams.runtime.kafka.cluster import KafkaCluster
from streams.runtime.kafka.producer import OrderedProducer, open_producer
from streams.runtime.kafka.settings import KafkaSettings
from streams.runtime.kafka.topics import (
    OPERATOR_HEADER,
    REPLAY_HEADER,
    encode_community_key,
    open_topics,
)


class EventPublisher:
    """The `Runtime` that only writes events to the events topic."""

    def __init__(self, producer: OrderedProducer, *, is_replay: bool = False) -> None:
        self._producer = producer
        self._headers = [(REPLAY_HEADER, b"")] if is_replay else []

    def submit(self, events: Sequence[Event], *, wait: bool = True) -> None:
        """Send `events` to their communities' partitions, and wait for the acknowledgements."""
        topic = self._producer.topics.events
        events_by_community: dict[str, list[Event]] = {}
        for event in events:
            events_by_community.setdefault(event.community, []).append(event)
        for community, community_events in events_by_community.items():
            # Readers and live sources refuse a `forget`, so only the operator can send one.
            has_forget = any(event.kind == "forget" for event in community_events)
            self._producer.send_lines(
                topic,
                topic.get_partition(community),
                encode_events(community_events),
                encode_community_key(community),
                [*self._headers, (OPERATOR_HEADER, b"")] if has_forget else self._headers,
            )
        self._producer.flush()

    def reject(self, lines: Sequence[RejectedLine]) -> None:
        """Send `lines` to the rejected topic, and wait for the acknowledgements."""
        self._producer.send_rejected_lines(lines)
        self._producer.flush()

    def run_due_tasks(self) -> None:
        """Do nothing: every other method waits for its own records."""


@contextmanager
def open_publisher(
    address: str, settings: KafkaSettings, *, is_replay: bool = False
) -> Iterator[EventPublisher]:
    """Yield a publisher to the cluster at `address`, creating the topics if needed.

    With `is_replay`, the alerts that the events cause are recorded but not delivered.
    """
    cluster = KafkaCluster(address, settings)
    with cluster.translate_errors(), open_producer(cluster, open_topics(cluster)) as producer:
        yield EventPublisher(producer, is_replay=is_replay)
