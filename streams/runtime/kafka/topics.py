"""hubbub's Kafka topics and record headers, and the mapping of communities to partitions.

A community's events, results and snapshots have the same partition number in their three topics.
That number depends on the partition count, so the count must never change.
"""

import logging
import re
from collections.abc import Mapping
from contextlib import closing
from functools import lru_cache
from typing import NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import NoError, PolicyViolationError, TopicAlreadyExistsError, for_code
from kafka.partitioner import murmur2

from streams.core.errors import UserError
from streams.runtime.kafka.cluster import KafkaCluster
from streams.runtime.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

# On events: the record comes from the operator, and may contain a `forget`.
OPERATOR_HEADER = "hubbub-operator"
# On events: a worker forwarded these lines from another partition.
FORWARDED_HEADER = "hubbub-forwarded"
# On events: they come from a replayed log. On results and alerts: such events caused them.
REPLAY_HEADER = "hubbub-replay"
# On results: the offset in the events topic that the worker had reached.
POSITION_HEADER = "hubbub-position"

_MAX_KEY_BYTES = 256
# A result contains its event and repeats some fields, and a busy room's view can take megabytes.
_MIN_OUTPUT_BYTES = 8 * 2**20
_OUTPUT_BYTES_PER_INPUT_BYTE = 4
_DAY_MS = 86_400_000
# Replaced snapshots must be deleted soon: they may contain an erased user, and a worker reads the
# whole partition to restore it. Kafka compacts a segment only once a later write has closed it.
SNAPSHOT_SEGMENT_S = 600
_SNAPSHOT_TOPIC_CONFIGS = {
    "cleanup.policy": "compact",
    "compression.type": "producer",
    "min.cleanable.dirty.ratio": 0.1,
    # The minimum on Confluent Cloud.
    "segment.bytes": 50 * 2**20,
    "segment.ms": SNAPSHOT_SEGMENT_S * 1000,
    "max.compaction.lag.ms": 3 * SNAPSHOT_SEGMENT_S * 1000,
}
# These decide what Kafka deletes. A broker's policy may override all other configs.
_REQUIRED_CONFIGS = "cleanup.policy", "retention.ms"
# As in "Config property 'segment.bytes' ... is lower than the minimum allowed value of 52428800."
_POLICY_LIMIT_PATTERN = re.compile(r"(?:value|limit) of (\d+)")


class KafkaTopic(NamedTuple):
    name: str
    # A recreated topic has a new id, and its offsets restart at 0.
    id: str
    partition_count: int
    max_record_bytes: int

    def get_partition(self, community: str) -> int:
        """Return the partition that Kafka's default partitioner chooses for key `community`."""
        return _hash_key(encode_community_key(community)) % self.partition_count


class KafkaTopics(NamedTuple):
    events: KafkaTopic
    results: KafkaTopic
    alerts: KafkaTopic
    rejected: KafkaTopic
    snapshots: KafkaTopic


def encode_community_key(community: str) -> bytes:
    return community.encode()[:_MAX_KEY_BYTES]


@lru_cache(maxsize=10_000)
def _hash_key(key: bytes) -> int:
    return int(murmur2(key)) & 0x7FFF_FFFF


def open_topics(cluster: KafkaCluster) -> KafkaTopics:
    """Describe the topics, and create those that are missing to match the events topic."""
    settings = cluster.settings
    with closing(cluster.create_admin_client()) as admin:
        existing_names = set(admin.list_topics())

        def open_topic(
            suffix: str, partition_count: int, configs: Mapping[str, object]
        ) -> KafkaTopic:
            name = f"{settings.prefix}.{suffix}"
            if name not in existing_names:
                _create_topic(admin, name, partition_count, settings.replication, configs)
            return _describe_topic(admin, name, is_compacted=configs["cleanup.policy"] == "compact")

        retention_ms = round(settings.retention_days * _DAY_MS)
        # Kafka deletes whole segments, so `segment.ms` bounds how long a record outlives retention.
        retention_configs = {
            "cleanup.policy": "delete",
            "retention.ms": retention_ms,
            "segment.ms": min(retention_ms, _DAY_MS),
        }
        events = open_topic("events", settings.partitions, retention_configs)
        max_output_bytes = max(
            _MIN_OUTPUT_BYTES, _OUTPUT_BYTES_PER_INPUT_BYTE * events.max_record_bytes
        )
        output_configs = {
            **retention_configs,
            "max.message.bytes": min(max_output_bytes, 2**30),
            "compression.type": "producer",
        }
        topics = KafkaTopics(
            events,
            open_topic("results", events.partition_count, output_configs),
            open_topic("alerts", events.partition_count, output_configs),
            open_topic("rejected", 1, output_configs),
            open_topic("snapshots", events.partition_count, _SNAPSHOT_TOPIC_CONFIGS),
        )
    for topic in topics.snapshots, topics.results:
        check_partition_count(events, topic.partition_count, topic.name)
    return topics


def check_partition_count(events_topic: KafkaTopic, expected_count: int, source: str) -> None:
    """Raise `UserError` unless `events_topic` has the `expected_count` that `source` has."""
    if events_topic.partition_count != expected_count:
        raise UserError(
            f"{events_topic.name} has {events_topic.partition_count} partitions, but {source} has "
            f"{expected_count}. A changed count would separate communities from their state, so "
            "nothing is processed. To start with empty state, set another `prefix` under [kafka]."
        )


def get_retained_offsets(consumer: KafkaConsumer, topic: KafkaTopic, partition: int) -> range:
    """Return the range of offsets that the broker retains in `partition` of `topic`."""
    topic_partition = TopicPartition(topic.name, partition)
    return range(
        consumer.beginning_offsets([topic_partition])[topic_partition],
        consumer.end_offsets([topic_partition])[topic_partition],
    )


def get_first_offset(consumer: KafkaConsumer, topic: KafkaTopic, partition: int) -> int:
    """Return the oldest retained offset, at which a new consumer of `topic` starts."""
    offset = get_retained_offsets(consumer, topic, partition).start
    if offset:
        log.warning(
            "Starting %s partition %d at offset %d: earlier records have been deleted.",
            topic.name,
            partition,
            offset,
        )
    return offset


def resolve_resume_offset(
    topic: KafkaTopic,
    partition: int,
    next_offset: int,
    retained_offsets: range,
    settings: KafkaSettings,
) -> int:
    """Return `next_offset`, or the start of `retained_offsets` if it was deleted.

    Raise `UserError` if the broker has lost records, or on a gap without `settings.accept_gaps`.
    """
    partition_name = f"{topic.name} partition {partition}"
    if next_offset > retained_offsets.stop:
        raise UserError(
            f"{partition_name} ends at offset {retained_offsets.stop}, but was read up to "
            f"{next_offset}: the broker has lost records. To start with empty state, set another "
            "`prefix` under [kafka]."
        )
    if next_offset >= retained_offsets.start:
        return next_offset
    gap_message = (
        f"Offsets {next_offset} to {retained_offsets.start - 1} of {partition_name} were deleted "
        "before they were read."
    )
    if not settings.accept_gaps:
        raise UserError(f"{gap_message} To skip them, set `accept_gaps = true` under [kafka].")
    log.warning("%s Skipping them.", gap_message)
    return retained_offsets.start


def _create_topic(
    admin: KafkaAdminClient,
    name: str,
    partition_count: int,
    replication: int | None,
    configs: Mapping[str, object],
) -> None:
    """Create topic `name`, adjusting or dropping the `configs` that a broker's policy rejects."""
    config_values = {key: str(value) for key, value in configs.items()}
    adjusted_keys: set[str] = set()
    while True:
        topic_spec = {
            "num_partitions": partition_count,
            "replication_factor": replication or -1,
            "configs": config_values,
        }
        (response,) = admin.create_topics({name: topic_spec}, raise_errors=False)["topics"]
        error_type, message = for_code(response["error_code"]), response["error_message"] or ""
        # Processes that start concurrently race to create the topic.
        if error_type in (NoError, TopicAlreadyExistsError):
            break
        key = next(
            (key for key in config_values if key in message and key not in _REQUIRED_CONFIGS), None
        )
        if error_type is not PolicyViolationError or key is None:
            raise error_type(f"cannot create {name}: {message}")
        if key not in adjusted_keys and (limit_match := _POLICY_LIMIT_PATTERN.search(message)):
            config_values[key] = limit_match[1]
            adjusted_keys.add(key)
        else:
            del config_values[key]
        log.warning(
            "Creating %s with %s = %s. %s",
            name,
            key,
            config_values.get(key, "the default"),
            message,
        )
    admin.wait_for_topics([name])


def _describe_topic(admin: KafkaAdminClient, name: str, *, is_compacted: bool) -> KafkaTopic:
    """Return the metadata of topic `name`, after checking its cleanup policy."""
    (metadata,) = admin.describe_topics([name])
    resource = ConfigResource("TOPIC", name, {"max.message.bytes": None, "cleanup.policy": None})
    configs = admin.describe_configs([resource], config_filter="all")["topic"][name]
    if "max.message.bytes" not in configs:
        raise UserError(f"Cannot read the configs of topic {name}. Allow DescribeConfigs on it.")
    _check_cleanup_policy(name, configs["cleanup.policy"]["value"] or "", is_compacted)
    max_record_bytes = int(configs["max.message.bytes"]["value"])
    return KafkaTopic(
        name, str(metadata["topic_id"]), len(metadata["partitions"]), max_record_bytes
    )


def _check_cleanup_policy(name: str, policy: str, is_compacted: bool) -> None:
    """Raise `UserError` if Kafka would delete needed records of topic `name` under `policy`."""
    if is_compacted and policy != "compact":
        expected, reason = "compact", "only that keeps the workers' latest state and nothing older"
    elif not is_compacted and "compact" in policy:
        expected, reason = "delete", "compaction would drop unread records"
    else:
        return
    raise UserError(
        f"Topic {name} has cleanup.policy={policy}, expected {expected}: {reason}. Change it with "
        f"`kafka-configs.sh --alter --topic {name} --add-config cleanup.policy={expected}`."
    )
