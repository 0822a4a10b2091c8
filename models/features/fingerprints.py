"""Exact and near-duplicate detection for texts.

A text is reduced to the letters of its skeleton, excluding links. Its five-letter shingles get a
MinHash signature, in which the fraction of equal bytes estimates the Jaccard similarity of two
texts. Each shingle updates only one minimum in each of four groups (one-permutation hashing), which
is several times as fast as computing all 32 hashes. Each band of the signature indexes the latest
text with the same band (locality-sensitive hashing), so a text is compared with only a few
candidates.
"""

import msgspec
import numpy as np

from models.core.arrays import Ints, Records, grow_array
from models.core.records import Record, RecordArray, field
from models.core.state import StoredState
from models.features.skeleton import INVISIBLE, get_skeleton_table
from models.kernels.decorators import kernel, subkernel
from models.kernels.intrinsics import count_equal, prefetch_element, zero_record
from models.text.characters import DIGIT, SYMBOL, TABLE_SIZE
from models.text.tokens import LINK, TextArrays, TokenisedTexts

MAX_TEXTS = 32_768
# Shorter texts, such as "lol" and "thanks", are only ever compared exactly.
MIN_LETTERS = 8
# About six words. Unrelated users often write similar texts that are shorter than this.
LONG_TEXT_LETTERS = 30

_GROUP_COUNT, _GROUP_BITS = 4, 3
_SIGNATURE_SIZE = _GROUP_COUNT << _GROUP_BITS
# The equal signature bytes required of a near-duplicate. Half suffices for a sentence, and
# tolerates random padding at both ends. Two short texts reach half by sharing their first word.
_MIN_MATCHES_LONG, _MIN_MATCHES_SHORT = 16, 22
# Texts that share 70% of their shingles have a band in common with probability 0.98.
_BAND_COUNT, _BAND_SIZE = 10, 3
_SHINGLE_LETTERS = 5
_INITIAL_CAPACITY = 32
_SLOTS_PER_TEXT = 16
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SPACE, _LOWER_A, _LOWER_Z = map(ord, " az")
_FIRST_GREEK, _LAST_ARMENIAN, _FIRST_SYLLABLE, _LAST_SYLLABLE = 0x370, 0x58F, 0x3040, 0xD7FF
_LETTERS_PER_SYLLABLE = 3

_RING_ENTRY = np.dtype([("signature", "u1", _SIGNATURE_SIZE), ("near", "i8")])


class Fingerprint(Record, align=True):
    """The fingerprints of one text: a row of `Batch.fingerprints`."""

    # The hash of the skeleton, or 0 for an empty text.
    exact_hash = field(np.int64)
    # The `exact_hash` of the earliest near-duplicate, or of the text itself.
    near_hash = field(np.int64)
    # Excludes links and repeated shingles, so "hahahaha" is short.
    letter_count = field(np.int32)
    # Whether the text has at least `MIN_LETTERS` and no near-duplicate in the index.
    is_novel = field(np.bool_)
    # Whether a word mixes Latin letters with their homoglyphs.
    has_homoglyphs = field(np.bool_)
    signature = field(np.uint8, _SIGNATURE_SIZE)
    bands = field(np.uint32, _BAND_COUNT)


class MinHashIndex(StoredState):
    """The signatures of the latest `MAX_TEXTS` texts, in a ring buffer that grows on demand."""

    ring: np.ndarray = msgspec.field(default_factory=lambda: np.zeros(0, _RING_ENTRY))
    slots: np.ndarray = msgspec.field(default_factory=lambda: np.zeros(0, np.uint16))
    added_count: int = msgspec.field(default=0, name="added")

    def add_texts(self, text: TokenisedTexts) -> RecordArray[Fingerprint]:
        """Insert each row of `text` into the index, and return the rows' fingerprints."""
        fingerprints = Fingerprint.make_array(len(text.char_offsets) - 1)
        _compute_fingerprints(text.arrays, get_skeleton_table(), fingerprints)
        row, self.added_count = _match_and_insert(
            fingerprints, 0, self.ring, self.slots, self.added_count
        )
        while row < len(fingerprints):
            self._grow_ring()
            row, self.added_count = _match_and_insert(
                fingerprints, row, self.ring, self.slots, self.added_count
            )
        return fingerprints

    def _grow_ring(self) -> None:
        """Double the ring buffer and rebuild `slots`.

        Resizing changes which bands collide, so it happens at fixed counts, even within a batch.
        """
        self.ring = grow_array(self.ring, max(2 * self.added_count, _INITIAL_CAPACITY))
        self.slots = np.zeros(len(self.ring) * _SLOTS_PER_TEXT, np.uint16)
        _index_all_entries(self.slots, self.ring, self.added_count)


@kernel
def _compute_fingerprints(
    text: TextArrays, skeleton_table: Ints, fingerprints: RecordArray[Fingerprint]
) -> None:
    """Overwrite `fingerprints`, `Fingerprint[rows]`, with the hashes of each row of `text`.

    `skeleton_table` is `uint32[TABLE_SIZE]`. `_match_and_insert` finalizes `near_hash` and
    `is_novel`.
    """
    minima, shingle_rows = np.empty(_SIGNATURE_SIZE, np.uint32), np.full(1024, -1, np.int32)
    letters = np.empty(len(text[0]) + 1, np.uint32)
    for row in range(len(fingerprints)):
        fingerprint = fingerprints[row]
        zero_record(fingerprint)
        letter_count = _scan_text(text, row, skeleton_table, fingerprint, letters)
        fingerprint.letter_count, fingerprint.near_hash = (
            _compute_minhash(letters, letter_count, row, minima, shingle_rows),
            fingerprint.exact_hash,
        )
        for hash_index in range(_SIGNATURE_SIZE):
            fingerprint.signature[hash_index] = minima[hash_index] & 0xFF
        for band in range(_BAND_COUNT):
            fingerprint.bands[band] = _hash_band(fingerprint.signature, band)


@subkernel
def _scan_text(
    text: TextArrays, row: int, skeleton_table: Ints, fingerprint: Fingerprint, letters: Ints
) -> int:
    """Hash the skeleton of `row` of `text`, extract its letters, and return their count.

    Sets `exact_hash` and `has_homoglyphs` of the `Fingerprint` record `fingerprint`, and
    overwrites the start of `letters`, `uint32[characters + 1]`. `skeleton_table` is
    `uint32[TABLE_SIZE]`. The letters exclude spaces, punctuation, digits and links, which are the
    easiest parts for a spammer to vary.
    """
    chars, classes, bounds, first_tokens, starts, ends, kinds, _ = text
    exact_hash, letter_count, previous_char = np.uint64(0), 0, 0
    token, link_start, link_end = first_tokens[row], 0, 0
    for index in range(bounds[row], bounds[row + 1]):
        if index >= link_end:
            while token < first_tokens[row + 1] and kinds[token] != LINK:
                token += 1
            link_start = link_end = bounds[row + 1]
            if token < first_tokens[row + 1]:
                link_start, link_end, token = starts[token], ends[token], token + 1
        char, char_class = chars[index], classes[index]
        # Above the table are two planes of rare ideographs, then only invisible characters.
        skeleton_char = (
            skeleton_table[char] if char < TABLE_SIZE else char * np.uint32(char < 2 * TABLE_SIZE)
        )
        mixed = (exact_hash ^ np.uint64(skeleton_char)) * _HASH_MULTIPLIER
        exact_hash = mixed ^ (mixed >> np.uint64(32)) if skeleton_char > _SPACE else exact_hash
        letters[letter_count] = skeleton_char
        letter_count += (
            (skeleton_char != INVISIBLE)
            & (char_class >= SYMBOL)
            & (char_class != DIGIT)
            & (index < link_start)
        )
        if _FIRST_GREEK <= char <= _LAST_ARMENIAN and 0 < skeleton_char <= _LOWER_Z:
            fingerprint.has_homoglyphs |= _LOWER_A <= previous_char <= _LOWER_Z
        previous_char = char
    fingerprint.exact_hash = np.int64(exact_hash)
    return letter_count


@subkernel
def _compute_minhash(
    letters: Ints, letter_count: int, row: int, minima: Ints, shingle_rows: Ints
) -> int:
    """Compute the MinHash of `letters[:letter_count]`, and return the distinct shingle count.

    `letters` is `uint32`, and a syllabic character counts `_LETTERS_PER_SYLLABLE` times. Overwrites
    `minima`, `uint32[_SIGNATURE_SIZE]`. Writes `row` to `shingle_rows`, an `int32[2**k]` hash table
    of the last row that contained each shingle.
    """
    for hash_index in range(_SIGNATURE_SIZE):
        minima[hash_index] = 0xFFFFFFFF
    shingle, distinct_count = np.uint64(0), 0
    for index in range(letter_count):
        # Each letter shifts the fifth letter before it out of the shingle.
        shingle = (shingle << np.uint64(64 // _SHINGLE_LETTERS + 1)) ^ np.uint64(letters[index])
        mixed = (shingle ^ (shingle >> np.uint64(29))) * _HASH_MULTIPLIER
        slot = np.int64(mixed >> np.uint64(32)) & (len(shingle_rows) - 1)
        for group in range(_GROUP_COUNT):
            mixed *= _HASH_MULTIPLIER
            minimum_index = np.uint64(group << _GROUP_BITS) + (mixed >> np.uint64(64 - _GROUP_BITS))
            minima[minimum_index] = min(
                minima[minimum_index], np.uint32(mixed >> np.uint64(32 - _GROUP_BITS))
            )
        is_syllable = _FIRST_SYLLABLE <= letters[index] <= _LAST_SYLLABLE
        distinct_count += (shingle_rows[slot] != row) * (
            _LETTERS_PER_SYLLABLE if is_syllable else 1
        )
        shingle_rows[slot] = row
    return distinct_count


@kernel
def _match_and_insert(
    fingerprints: RecordArray[Fingerprint],
    first_row: int,
    ring: Records,
    slots: Ints,
    added_count: int,
) -> tuple[int, int]:
    """Match and insert `fingerprints[first_row:]`, stopping early if `ring` has to grow.

    Returns the next row and the new `added_count`. Sets `is_novel` and `near_hash` in
    `fingerprints`, `Fingerprint[rows]`, and overwrites entries of `ring`, `_RING_ENTRY[capacity]`,
    and of `slots`, `uint16[capacity * _SLOTS_PER_TEXT]`.
    """
    for row in range(first_row, len(fingerprints)):
        fingerprint = fingerprints[row]
        if fingerprint.letter_count < MIN_LETTERS:
            continue
        if added_count == len(ring) < MAX_TEXTS:
            return row, added_count
        _prefetch_for_later_rows(fingerprints, row, ring, slots)
        match_index, ring_index = (
            _find_most_similar(fingerprint, ring, slots),
            added_count % MAX_TEXTS,
        )
        fingerprint.is_novel = match_index < 0
        if fingerprint.is_novel:
            ring[ring_index].near = fingerprint.near_hash
            for hash_index in range(_SIGNATURE_SIZE):
                ring[ring_index].signature[hash_index] = fingerprint.signature[hash_index]
        else:
            # Reinsert the original instead of the duplicate, so that a chain of small edits cannot
            # drift to an unrelated text.
            ring[ring_index] = ring[match_index]
            fingerprint.near_hash = ring[match_index].near
        _index_entry(slots, ring, ring_index)
        added_count += 1
    return len(fingerprints), added_count


@subkernel
def _prefetch_for_later_rows(
    fingerprints: RecordArray[Fingerprint], row: int, ring: Records, slots: Ints
) -> None:
    """Prefetch the `ring` entries for `row + 2` and the `slots` for `row + 4`.

    Both arrays exceed the CPU cache, and a `ring` index depends on a load from `slots`. The arrays
    are those of `_match_and_insert`, and none is modified.
    """
    two_ahead, four_ahead = (
        fingerprints[min(row + 2, len(fingerprints) - 1)],
        fingerprints[min(row + 4, len(fingerprints) - 1)],
    )
    for band in range(_BAND_COUNT):
        prefetch_element(ring, slots[two_ahead.bands[band] & (len(slots) - 1)])
        prefetch_element(slots, four_ahead.bands[band] & (len(slots) - 1))


@subkernel
def _find_most_similar(fingerprint: Fingerprint, ring: Records, slots: Ints) -> int:
    """Return the index of the `ring` entry most similar to `fingerprint`, or -1 if none matches.

    `ring` is `_RING_ENTRY[capacity]` and `slots` is `uint16[capacity * _SLOTS_PER_TEXT]`.
    """
    best_index, best_matches = (
        -1,
        (_MIN_MATCHES_LONG if fingerprint.letter_count >= LONG_TEXT_LETTERS else _MIN_MATCHES_SHORT)
        - 1,
    )
    for band in range(_BAND_COUNT):
        ring_index = int(slots[fingerprint.bands[band] & (len(slots) - 1)])
        matches = count_equal(fingerprint.signature, ring[ring_index].signature)
        if matches > best_matches:
            best_index, best_matches = ring_index, matches
    return best_index


@kernel
def _index_all_entries(slots: Ints, ring: Records, entry_count: int) -> None:
    """Write the band slots of the first `entry_count` entries of `ring` to `slots`.

    `ring` is `_RING_ENTRY[capacity]` and `slots` is `uint16[capacity * _SLOTS_PER_TEXT]`.
    """
    for ring_index in range(entry_count):
        _index_entry(slots, ring, ring_index)


@subkernel
def _index_entry(slots: Ints, ring: Records, ring_index: int) -> None:
    """Write `ring_index` to `slots` at each band hash of that entry of `ring`.

    `ring` is `_RING_ENTRY[capacity]` and `slots` is `uint16[capacity * _SLOTS_PER_TEXT]`.
    """
    for band in range(_BAND_COUNT):
        slots[_hash_band(ring[ring_index].signature, band) & (len(slots) - 1)] = ring_index


@subkernel
def _hash_band(signature: Ints, band: int) -> np.int64:
    """Return a 32-bit hash of `band` of `signature`, `uint8[_SIGNATURE_SIZE]`."""
    packed_bytes = np.uint64(band)
    for hash_index in range(band * _BAND_SIZE, (band + 1) * _BAND_SIZE):
        packed_bytes = (packed_bytes << np.uint64(8)) | np.uint64(signature[hash_index])
    return np.int64((packed_bytes * _HASH_MULTIPLIER) >> np.uint64(32))
