"""Recognises log lines that an earlier run stored with other read options.

A line without an id gets a hash of its content as its id, so the id changes with the encoding, time
zone or date, and when a partially written line is completed. This module hashes each variant that
an earlier run could have produced, and looks it up. It compares only ids, so it also matches erased
events.
"""

import logging
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import islice, permutations
from math import inf

from msgspec.structs import replace

from models.core.durations import DAY_S, HOUR_S, MINUTE_S
from models.core.events import Event
from streams.core.errors import Hint, UserError
from streams.monitor.identity import MAX_TIMEZONE_SHIFT_S, hash_content
from streams.readers.decoding import decode_text
from streams.readers.options import ReadOptions
from streams.store.stored_lines import StoredLines

log = logging.getLogger(__name__)

# A log counts as already stored if this many leading events match at the same time shift.
_SHIFT_SAMPLE_EVENTS = 3
# The number of positions tried as a truncation point or an invalid byte. IRC allows 512 bytes.
_MAX_SEARCHED_CHARS = 2_000
_ENCODINGS = (
    *("utf-8", "cp1252", "latin-1", "iso8859-15", "cp1250", "iso8859-2", "cp1251", "koi8-r"),
    *("cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp437", "cp850", "cp866", "mac-roman"),
    *("cp932", "euc-jp", "gb18030", "cp949", "cp950"),
)


class RereadMatcher:
    """Assigns each successive event of one log the id that its line is stored under, if any."""

    def __init__(self, source_name: str, options: ReadOptions, stored_lines: StoredLines) -> None:
        self._source_name = source_name
        self._options = options
        self._stored_lines = stored_lines
        self._previous_event: Event | None = None
        self._is_previous_stored = False
        # The stored ids at the previous event's time that no line of this log has matched.
        self._unmatched_ids: list[str] = []
        self._backward_step_count = 0
        # Each is (this run's encoding, the earlier run's), with the latest match first.
        encodings = dict.fromkeys(filter(None, (options.encoding, *_ENCODINGS)))
        self._encoding_pairs = list(permutations(encodings, 2))
        self._has_other_encoding = False
        self._completed_digest: str | None = None

    def reject_shifted_log(self, events: Iterator[Event]) -> None:
        """Raise `UserError` if the store has the first of the log's `events` at other times."""
        first_event = next(events, None)
        if first_event is None or first_event.id or self._is_stored(first_event, 0):
            return
        has_date_option = bool(self._options.date or self._options.date_order)
        max_shift_s = inf if has_date_option else MAX_TIMEZONE_SHIFT_S
        sample = [first_event]
        for shift_s, is_other_timezone in self._stored_lines.list_shifts(first_event, max_shift_s):
            is_whole_days = shift_s % DAY_S == 0
            if not (has_date_option if is_whole_days else is_other_timezone):
                continue
            if not self._is_stored(first_event, shift_s):
                continue
            sample += islice(events, _SHIFT_SAMPLE_EVENTS - len(sample))
            if self._is_shifted_copy(sample, shift_s):
                raise UserError(
                    f"The store already has {self._source_name}, with timestamps "
                    f"{abs(shift_s) / HOUR_S:g} h {'later' if shift_s > 0 else 'earlier'}, and "
                    "reading it again would duplicate its posts.",
                    Hint.ORIGINAL_TIME_OPTIONS,
                )

    def match_event(self, event: Event) -> None:
        """Replace the content id of `event` if its line is stored under another."""
        previous_event, self._previous_event = self._previous_event, event
        if previous_event is None or (previous_event.ts, previous_event.room) != (
            event.ts,
            event.room,
        ):
            self._unmatched_ids = self._stored_lines.list_ids_at(event)
            if previous_event and (previous_event.ts - event.ts).total_seconds() > MINUTE_S:
                self._backward_step_count += 1
        digest, occurrence_index = event.id.split("-")
        if digest == self._completed_digest:
            # The completed line holds one of the ids of this content.
            event.id = f"{digest}-{int(occurrence_index) + 1}"
        stored_id = (
            (event.id if event.id in self._unmatched_ids else None)
            or self._match_partial_line(event)
            or self._match_other_encoding(event)
        )
        if stored_id:
            self._unmatched_ids.remove(stored_id)
        elif self._is_previous_stored:
            stored_id = self._match_later_day(event)
        event.id = stored_id or event.id
        self._is_previous_stored = stored_id is not None

    def _is_shifted_copy(self, sample: Sequence[Event], shift_s: int) -> bool:
        """Return whether enough of `sample` is stored `shift_s` later to rule out coincidence."""
        matches = [event for event in sample if self._is_stored(event, shift_s)]
        if shift_s % DAY_S == 0:
            # A greeting or a bot's announcement can recur at the same time every day.
            return len({event.text for event in matches}) == _SHIFT_SAMPLE_EVENTS
        return len(matches) >= self._stored_lines.count_room_events(sample[0], len(sample))

    def _is_stored(self, event: Event, shift_s: int) -> bool:
        """Return whether `event`, in any encoding, is stored `shift_s` seconds later."""
        shifted = replace(event, ts=event.ts + timedelta(seconds=shift_s))
        stored_ids = self._stored_lines.list_ids_at(shifted)
        variants = (shifted, *(variant for _, variant in self._generate_decodings(shifted)))
        return bool(stored_ids) and any(_find_id(variant, stored_ids) for variant in variants)

    def _match_other_encoding(self, event: Event) -> str | None:
        if not self._unmatched_ids:
            return None
        for index, variant in self._generate_decodings(event):
            if stored_id := _find_id(variant, self._unmatched_ids):
                self._encoding_pairs.insert(0, self._encoding_pairs.pop(index))
                if not self._has_other_encoding:
                    self._has_other_encoding = True
                    log.warning(
                        "The store has lines of %s under another encoding, and keeps them "
                        "unchanged.",
                        self._source_name,
                        extra={"hint": Hint.NEW_STORE},
                    )
                return stored_id
        return None

    def _generate_decodings(self, event: Event) -> Iterator[tuple[int, Event]]:
        """Yield the index of each encoding pair, and `event` as the earlier encoding reads it."""
        line = f"{event.user}\0{event.text or ''}"
        if line.isascii():
            return
        for index, (encoding, earlier_encoding) in enumerate(self._encoding_pairs):
            earlier_line = line.encode(encoding, "replace").decode(earlier_encoding, "replace")
            yield index, _replace_line(event, earlier_line)
        # Plain UTF-8 decoding replaces an invalid byte, where the default reads it as Windows-1252.
        for character_index, character in enumerate(line[:_MAX_SEARCHED_CHARS]):
            if not character.isascii():
                earlier_line = f"{line[:character_index]}\ufffd{line[character_index + 1 :]}"
                yield 0, _replace_line(event, earlier_line)

    def _match_partial_line(self, event: Event) -> str | None:
        """Return the id of a stored truncated copy of `event`, and complete its stored text.

        Only the next unmatched id qualifies, and only if the previous line is stored or the room
        has at most one event.
        """
        if not (self._unmatched_ids and event.text) or self._has_other_encoding:
            return None
        if not self._is_previous_stored and self._stored_lines.count_room_events(event, 2) > 1:
            return None
        encoded = event.text.encode()
        for byte_count in range(max(0, len(encoded) - _MAX_SEARCHED_CHARS), len(encoded)):
            # A cut within a character leaves bytes that are decoded as Windows-1252, or replaced.
            prefix = encoded[:byte_count]
            for text in (decode_text(prefix), prefix.decode(errors="replace")):
                if stored_id := _find_id(replace(event, text=text), self._unmatched_ids[:1]):
                    self._stored_lines.complete_text(replace(event, id=stored_id))
                    self._completed_digest = stored_id.partition("-")[0]
                    return stored_id
        return None

    def _match_later_day(self, event: Event) -> str | None:
        """Return the id of a copy of `event` that is stored whole days later.

        hubbub 0.1 interpreted some backward steps of a log's timestamps as midnight.
        """
        for day_count in range(1, self._backward_step_count + 1):
            shifted = replace(event, ts=event.ts + timedelta(days=day_count))
            shifted_id = f"{hash_content(shifted)}-{event.id.rpartition('-')[2]}"
            if shifted_id in self._stored_lines.list_ids_at(shifted):
                return shifted_id
        return None


def _replace_line(event: Event, line: str) -> Event:
    user, _, text = line.partition("\0")
    return replace(event, user=user, text=event.text and text)


def _find_id(variant: Event, stored_ids: Sequence[str]) -> str | None:
    """Return the first of `stored_ids` that has the content digest of `variant`."""
    digest = hash_content(variant)
    return next((stored_id for stored_id in stored_ids if stored_id.startswith(digest)), None)
