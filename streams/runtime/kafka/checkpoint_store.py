"""A partition's state in the compacted snapshots topic, so that workers share nothing but Kafka.

A checkpoint is a manifest, and the snapshot of each community that it names. Each of these is a
blob: compressed, split into chunks, and keyed by its subject, a log offset and its checksum.

A stalled worker that has lost its partition may still write here when it resumes, since there is
no fencing. Three rules make that harmless:

1. A key's content never changes, so nothing is overwritten.
2. A snapshot's offset is that of its community's last record, on which all workers agree.
3. A blob is deleted only after a manifest that has a later blob of its subject is acknowledged.

The highest manifest names each community's latest blob, so none of its blobs is ever deleted.
"""

import hashlib
import logging
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import cramjam
import msgspec
from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from streams.core.errors import UserError
from streams.runtime.kafka.producer import OrderedProducer, SendFuture, get_max_value_bytes
from streams.runtime.kafka.routing import LinePosition
from streams.runtime.kafka.topics import KafkaTopic

log = logging.getLogger(__name__)

MANIFEST_VERSION = 1
_MANIFEST_SUBJECT = "manifest"
_MAX_CHUNK_BYTES = 512 * 2**10
_MAX_KEY_BYTES = 100
_POLL_TIMEOUT_MS = 500


class Blob(NamedTuple):
    """Identifies one compressed manifest or snapshot in the snapshots topic."""

    subject: str
    offset: int
    checksum: int
    chunk_count: int

    def list_chunk_keys(self) -> list[bytes]:
        prefix = "/".join(map(str, self))
        return [f"{prefix}/{index}".encode() for index in range(self.chunk_count)]


class PartitionPosition(msgspec.Struct, frozen=True):
    """A partition monitor's position in the events topic. The field names are stored."""

    topic_id: str
    partitions: int
    next_offset: int = 0
    # The origin of the last forwarded event that was accepted, by source partition.
    last_origins: dict[int, LinePosition] = {}


class _ManifestVersion(msgspec.Struct):
    version: int


class _Manifest(_ManifestVersion):
    position: PartitionPosition
    snapshots: dict[str, Blob]


class CommunitySnapshot(NamedTuple):
    last_offset: int
    state: bytes


class PartitionCheckpoint(NamedTuple):
    position: PartitionPosition
    # By community, the least recently active first. None for a snapshot that was not loaded.
    snapshots: dict[str, bytes | None]


class IncompleteBlobError(Exception):
    """A blob's chunks are missing or damaged."""


class CheckpointStore:
    """Reads and writes one partition's checkpoints. Call `load_checkpoint` before any save."""

    def __init__(self, topic: KafkaTopic, partition: int) -> None:
        self._topic = topic
        self._partition = partition
        self._topic_partition = TopicPartition(topic.name, partition)
        self._snapshot_blobs: dict[str, Blob] = {}
        # Every blob known to be in the topic, such as those of a worker that died while saving,
        # with a lower bound on the offsets of its chunks.
        self._blob_offsets: dict[Blob, int] = {}

    def load_checkpoint(
        self, consumer: KafkaConsumer, max_snapshots: int = 0
    ) -> PartitionCheckpoint | None:
        """Return the highest complete checkpoint, with its `max_snapshots` latest snapshots."""
        chunks: dict[bytes, bytes] = {}
        offsets: dict[bytes, int] = {}
        for record in chain.from_iterable(_iter_fetches(consumer, self._topic_partition, 0)):
            chunks.pop(record.key, None)
            offsets.pop(record.key, None)
            if record.key and record.value is not None:
                chunks[record.key], offsets[record.key] = record.value, record.offset
        # `offsets` is in ascending order, so each blob ends up with its lowest.
        self._blob_offsets = {
            blob: offset for key, offset in reversed(offsets.items()) if (blob := _parse_key(key))
        }
        manifests = [blob for blob in self._blob_offsets if blob.subject == _MANIFEST_SUBJECT]
        for blob in sorted(manifests, reverse=True):
            try:
                manifest = self._decode_manifest(_decompress_blob(_join_chunks(blob, chunks)))
                states = _join_snapshots(manifest.snapshots, chunks, max_snapshots)
            except IncompleteBlobError:
                log.warning(
                    "The checkpoint of partition %d at offset %d is incomplete. Skipping it.",
                    self._partition,
                    blob.offset,
                )
                continue
            self._snapshot_blobs = manifest.snapshots
            return PartitionCheckpoint(manifest.position, states)
        return None

    def read_snapshots(
        self, consumer: KafkaConsumer, communities: Collection[str]
    ) -> dict[str, bytes]:
        """Return the last saved snapshot of each of `communities`. No save may be in progress.

        Raise `IncompleteBlobError` if one was deleted, as after another worker's later checkpoint.
        """
        blobs = {name: self._snapshot_blobs[name] for name in communities}
        keys = {key for blob in blobs.values() for key in blob.list_chunk_keys()}
        chunks: dict[bytes, bytes] = {}
        for blob in sorted(blobs.values(), key=self._blob_offsets.__getitem__):
            missing_keys = set(blob.list_chunk_keys()) - chunks.keys()
            if not missing_keys:
                continue
            for records in _iter_fetches(consumer, self._topic_partition, self._blob_offsets[blob]):
                chunks |= {
                    record.key: record.value
                    for record in records
                    if record.key in keys and record.value
                }
                if missing_keys <= chunks.keys():
                    break
        return {name: _decompress_blob(_join_chunks(blob, chunks)) for name, blob in blobs.items()}

    def save_checkpoint(
        self,
        producer: OrderedProducer,
        position: PartitionPosition,
        snapshots: Mapping[str, CommunitySnapshot],
    ) -> None:
        """Store a checkpoint at `position` with the changed `snapshots`, and delete older blobs.

        Every output from before `position` must have been acknowledged.
        """
        first_chunk_futures: dict[Blob, SendFuture] = {}
        for community, (last_offset, state) in snapshots.items():
            # Community names come from the input, and can exceed `_MAX_KEY_BYTES`.
            subject = hashlib.blake2b(community.encode(), digest_size=16).hexdigest()
            blob, future = self._send_blob(producer, subject, last_offset, state)
            self._snapshot_blobs[community], first_chunk_futures[blob] = blob, future
        producer.flush()
        manifest = msgspec.msgpack.encode(
            _Manifest(MANIFEST_VERSION, position, self._snapshot_blobs)
        )
        manifest_blob, future = self._send_blob(
            producer, _MANIFEST_SUBJECT, position.next_offset, manifest
        )
        first_chunk_futures[manifest_blob] = future
        producer.flush()
        self._blob_offsets |= {
            blob: future.get().offset for blob, future in first_chunk_futures.items()
        }
        self._delete_old_blobs(producer, [manifest_blob, *self._snapshot_blobs.values()])

    def _send_blob(
        self, producer: OrderedProducer, subject: str, offset: int, content: bytes
    ) -> tuple[Blob, SendFuture]:
        """Send `content`, and return its blob and the future of its first chunk."""
        compressed = bytes(cramjam.zstd.compress(content, level=1))
        chunk_bytes = min(_MAX_CHUNK_BYTES, get_max_value_bytes(self._topic) - _MAX_KEY_BYTES)
        starts = range(0, len(compressed), chunk_bytes)
        blob = Blob(subject, offset, zlib.crc32(compressed), len(starts))
        futures = [
            producer.send_record(
                self._topic, self._partition, compressed[start : start + chunk_bytes], key
            )
            for key, start in zip(blob.list_chunk_keys(), starts, strict=True)
        ]
        return blob, futures[0]

    def _delete_old_blobs(self, producer: OrderedProducer, current_blobs: Iterable[Blob]) -> None:
        """Delete each blob whose offset is below that of its subject in `current_blobs`."""
        offsets = {blob.subject: blob.offset for blob in current_blobs}
        old_blobs = {
            blob for blob in self._blob_offsets if blob.offset < offsets.get(blob.subject, 0)
        }
        # Manifests are deleted first, so that none references a deleted blob.
        for blob in sorted(old_blobs, key=lambda blob: blob.subject != _MANIFEST_SUBJECT):
            for key in blob.list_chunk_keys():
                producer.send_record(self._topic, self._partition, None, key)
        producer.flush()
        for blob in old_blobs:
            del self._blob_offsets[blob]

    def _decode_manifest(self, content: bytes) -> _Manifest:
        version = msgspec.msgpack.decode(content, type=_ManifestVersion).version
        if version > MANIFEST_VERSION:
            raise UserError(
                f"Topic {self._topic.name} comes from a newer hubbub: its manifest version is "
                f"{version}, expected at most {MANIFEST_VERSION}. Upgrade hubbub."
            )
        return msgspec.msgpack.decode(content, type=_Manifest)


def _join_snapshots(
    blobs: Mapping[str, Blob], chunks: Mapping[bytes, bytes], max_snapshots: int
) -> dict[str, bytes | None]:
    """Verify all of `blobs`, and decompress the `max_snapshots` with the highest offsets."""
    states: dict[str, bytes | None] = {}
    for index, name in enumerate(sorted(blobs, key=lambda name: blobs[name].offset)):
        compressed = _join_chunks(blobs[name], chunks)
        states[name] = _decompress_blob(compressed) if index >= len(blobs) - max_snapshots else None
    return states


def _join_chunks(blob: Blob, chunks: Mapping[bytes, bytes]) -> bytes:
    """Concatenate the `chunks` of `blob`. Raise `IncompleteBlobError` on a checksum mismatch."""
    compressed = b"".join(chunks.get(key, b"") for key in blob.list_chunk_keys())
    if not compressed or zlib.crc32(compressed) != blob.checksum:
        raise IncompleteBlobError
    return compressed


def _decompress_blob(compressed: bytes) -> bytes:
    return bytes(cramjam.zstd.decompress(compressed))


def _parse_key(key: bytes) -> Blob | None:
    """Return the blob that the chunk `key` belongs to, or None if `key` is malformed."""
    try:
        subject, offset, checksum, chunk_count, _ = key.decode().split("/")
        return Blob(subject, int(offset), int(checksum), int(chunk_count))
    except ValueError:
        return None


def _iter_fetches(
    consumer: KafkaConsumer, partition: TopicPartition, start_offset: int
) -> Iterator[list[ConsumerRecord]]:
    """Yield the records from `start_offset` to the end of `partition`, one poll at a time."""
    consumer.assign([partition])
    consumer.seek(partition, max(start_offset, consumer.beginning_offsets([partition])[partition]))
    # The end offset is queried on each iteration, since compaction may drop the records that a
    # later checkpoint replaces.
    while consumer.position(partition) < consumer.end_offsets([partition])[partition]:
        yield consumer.poll(_POLL_TIMEOUT_MS).get(partition, [])
