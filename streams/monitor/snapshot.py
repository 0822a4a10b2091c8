"""The stored form of a community's state: a CRC-32, then a versioned section for each model."""

import zlib
from collections.abc import Iterable, Mapping

import msgspec

from models.core.state import SectionFormat, UnsupportedVersionError
from streams.core.errors import UserError

_CHECKSUM_BYTES = 4


class UnusableSnapshotError(UserError):
    """The snapshot is damaged or predates every release. Rebuild the state from the log."""


class SnapshotSection(msgspec.Struct, array_like=True):
    version: int
    state: bytes


def encode_snapshot(sections: Mapping[str, SnapshotSection]) -> bytes:
    """Return `sections` as MessagePack, prefixed with its checksum."""
    body = msgspec.msgpack.encode(sections)
    return _compute_checksum(body) + body


def decode_snapshot(
    snapshot: bytes, community: str, formats: Iterable[SectionFormat]
) -> dict[str, bytes]:
    """Return the state of each section in `formats` that `snapshot` has, at its current version.

    The section of a removed model is dropped, and an added model has no entry in the result.
    """
    body = snapshot[_CHECKSUM_BYTES:]
    if not body or _compute_checksum(body) != snapshot[:_CHECKSUM_BYTES]:
        raise UnusableSnapshotError(f"The snapshot of {community} is damaged.")
    sections = msgspec.msgpack.decode(body, type=dict[str, SnapshotSection])
    return {
        section_format.name: _migrate_section(section, section_format, community)
        for section_format in formats
        if (section := sections.get(section_format.name))
    }


def _migrate_section(
    section: SnapshotSection, section_format: SectionFormat, community: str
) -> bytes:
    try:
        return section_format.migrate_state(section.state, section.version)
    except UnsupportedVersionError as error:
        if section.version > section_format.version:
            raise UserError(
                f"The snapshot of {community} comes from a newer hubbub: {error}. Upgrade hubbub."
            ) from None
        raise UnusableSnapshotError(
            f"The snapshot of {community} comes from an older hubbub: {error}."
        ) from None


def _compute_checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES)
