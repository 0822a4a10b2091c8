"""Decides which name matches refer to participants, and whom a post addresses.

A name that is also an ordinary word counts only where position and punctuation mark it as a name.
The vocabulary covers English words. In other languages, a name is classified as an ordinary word
once it has been used repeatedly while its owner neither posts nor is addressed.
"""

import numpy as np

from models.conversations.dtypes import (
    LOG_COUNTS,
    NO_PARTICIPANT,
    WINDOW_SIZE,
    Participant,
    Post,
    PostFeatures,
    PostRing,
    TokenMatch,
    scale_duration,
)
from models.core.arrays import Bools, Ints
from models.core.records import RecordArray
from models.kernels.decorators import subkernel
from models.text.characters import HAN, LETTER, SPACE
from models.text.tokens import LINK, TextArrays

_RECENT_POST_COUNT, _RECENT_S = 2 * WINDOW_SIZE, 600
_MIN_NAME_LIST_LENGTH = 3
_MIN_ORDINARY_WORD_USES = 4
_MIN_UNMARKED_SIMILARITY = 0.7
# The spans, in posts, of the moving averages of the addressing rate.
_ROOM_RATE_SPAN, _AUTHOR_RATE_SPAN = 64, 8
_MAX_DISTANCE = 1 << 30
_AT_SIGN, _COLON, _UNDERSCORE = map(ord, "@:_")
_TRAILING_MARKERS = tuple(map(ord, ":,;>、،"))
_LEADING_MARKERS = tuple(map(ord, ",|>"))
_PATH_PREFIX_CHARS = tuple(map(ord, "/.=~#"))
_HOST_SUFFIX_CHARS = tuple(map(ord, "/@="))


@subkernel
def resolve_addressees(
    text: TextArrays,
    row: int,
    matches: RecordArray[TokenMatch],
    participants: RecordArray[Participant],
    posts: PostRing,
    index: int,
    features: PostFeatures,
    is_name: Bools,
) -> int:
    """Set the addressees of `posts[index]`, and return the number of participants that it names.

    `row` selects the post's text. `matches` and `is_name` have one element per token of the batch.
    Writes the addressing fields of the post and of `features`, sets `is_name` for the post's name
    tokens, and updates the author and the named `participants`.
    """
    post = posts[index]
    named_count = _accept_exact_names(text, row, matches, participants, post, features, is_name)
    if post.addressee == NO_PARTICIPANT:
        _accept_fuzzy_name(text, row, matches, post, features, is_name)
    _record_addressee(post, features, participants)
    rate = posts[index - 1].addressing_rate if post.sequence_number else 0.0
    rate += (features.has_addressee - rate) / min(post.sequence_number + 2, _ROOM_RATE_SPAN)
    features.addressing_rate = post.addressing_rate = rate
    _record_author(post, features, participants[post.author])
    _record_repeated_words(text, row, post, participants[post.author])
    return named_count


@subkernel
def _accept_exact_names(
    text: TextArrays,
    row: int,
    matches: RecordArray[TokenMatch],
    participants: RecordArray[Participant],
    post: Post,
    features: PostFeatures,
    is_name: Bools,
) -> int:
    """Set `is_name` and the addressees of `post` from the exact `matches` in text `row`.

    Return the number of distinct participants named, excluding the author.
    """
    first_tokens, starts, _, kinds = text[3:7]
    leading_token, stop = first_tokens[row], first_tokens[row + 1]
    named_count = consecutive_count = next_token = 0
    for token in range(leading_token, stop):
        match = matches[token]
        if token < next_token:
            continue
        if match.similarity < 1 or kinds[token] == LINK:
            consecutive_count = 0
            continue
        next_token, consecutive_count = token + 1, consecutive_count + 1
        while next_token < stop and starts[next_token] < match.name_end:
            next_token += 1
        start, end = starts[token], match.name_end
        participant, is_leading = participants[match.participant], token == leading_token
        is_recent = post.sequence_number - participant.last_seen_post_count < _RECENT_POST_COUNT
        is_recent |= abs(post.time_s - participant.last_post_s) < _RECENT_S
        is_word = (match.rarity < 1 and next_token == token + 1) or end - start < 2
        is_word |= participant.word_use_count >= _MIN_ORDINARY_WORD_USES
        is_marked = _has_address_marker(text, row, start, end, is_leading, is_recent or not is_word)
        is_listed = consecutive_count >= _MIN_NAME_LIST_LENGTH or _starts_name_list(
            matches, next_token, stop
        )
        _update_word_use_count(participant, is_marked and is_recent, is_listed)
        if is_marked or (
            not is_word
            and _is_unmarked_name(text, row, start, end, is_leading or is_recent or is_listed)
        ):
            for name_token in range(token, next_token):
                is_name[name_token] = True
            leading_token = next_token if is_leading else leading_token
            named_count += _add_addressee(
                post, features, participant, match.participant, is_marked, is_leading
            )
    return named_count


@subkernel
def _update_word_use_count(participant: Participant, is_addressed: bool, is_listed: bool) -> None:
    """Halve `participant.word_use_count` if `is_addressed`, or increment it unless `is_listed`."""
    if is_addressed:
        participant.word_use_count //= 2
    elif not is_listed:
        participant.word_use_count += 1


@subkernel
def _starts_name_list(matches: RecordArray[TokenMatch], next_token: int, stop: int) -> bool:
    """Return whether `next_token` and its successor are exact matches, and are before `stop`."""
    return bool(
        next_token + 1 < stop
        and matches[next_token].similarity == matches[next_token + 1].similarity == 1
    )


@subkernel
def _find_trailing_marker(chars: Ints, classes: Ints, name_end: int, text_end: int) -> int:
    """Return the comma or colon after `name_end` and any decoration, or 0 if there is none.

    The first character of an emoticon is not a marker.
    """
    for offset in range(name_end, min(name_end + 4, text_end)):
        char: int = chars[offset]
        if char in _TRAILING_MARKERS:
            ends_token = offset + 1 == text_end or classes[offset + 1] == SPACE
            return char if ends_token or classes[offset - 1] != SPACE else 0
        if classes[offset] >= LETTER and char != _UNDERSCORE:
            break
    return 0


@subkernel
def _has_address_marker(
    text: TextArrays, row: int, start: int, end: int, is_leading: bool, is_likely_name: bool
) -> bool:
    """Return whether punctuation marks the characters `start:end` of text `row` as an address.

    `@wren` and `wren: hi` always count. `wren, hi` and `hi, wren` count if `is_likely_name`.
    """
    chars, classes, bounds = text[:3]
    text_start, text_end, previous = bounds[row], bounds[row + 1], start - 1
    if previous >= text_start and chars[previous] == _AT_SIGN:
        return bool(previous == text_start or not LETTER <= classes[previous - 1] < HAN)
    if is_leading:
        marker = _find_trailing_marker(chars, classes, end, text_end)
        return marker == _COLON or (is_likely_name and marker != 0)
    while previous > text_start and classes[previous] == SPACE:
        previous -= 1
    return is_likely_name and text_end - end <= 2 and chars[previous] in _LEADING_MARKERS


@subkernel
def _is_unmarked_name(
    text: TextArrays, row: int, start: int, end: int, is_likely_name: bool
) -> bool:
    """Return whether the match at `start:end` of text `row` is a name although it has no marker.

    A match that is all letters may be a foreign word, so it also needs `is_likely_name`.
    """
    chars, classes, bounds = text[:3]
    is_in_path = start > bounds[row] and chars[start - 1] in _PATH_PREFIX_CHARS
    if is_in_path or (end < bounds[row + 1] and chars[end] in _HOST_SUFFIX_CHARS):
        return False
    letter_count = 0
    for offset in range(start, end):
        letter_count += classes[offset] == LETTER or classes[offset] >= HAN
    return letter_count > 0 and (is_likely_name or letter_count < end - start)


@subkernel
def _add_addressee(
    post: Post,
    features: PostFeatures,
    participant: Participant,
    participant_index: int,
    is_marked: bool,
    is_leading: bool,
) -> int:
    """Make `participant` one of the two addressees of `post`, unless it has platform mentions.

    A marked name displaces an unmarked one. Return 0 if `participant` is the author or was already
    named in `post`, and otherwise 1.
    """
    post_count = post.sequence_number + 1
    if participant_index == post.author or participant.last_named_post_count == post_count:
        return 0
    participant.last_named_post_count = post_count
    if post.has_mentions:
        return 1
    if post.addressee == NO_PARTICIPANT or (is_marked and not features.marked_address):
        post.second_addressee, post.addressee = post.addressee, participant_index
        features.marked_address, features.leading_address = is_marked, is_leading
    elif post.second_addressee == NO_PARTICIPANT:
        post.second_addressee = participant_index
    return 1


@subkernel
def _accept_fuzzy_name(
    text: TextArrays,
    row: int,
    matches: RecordArray[TokenMatch],
    post: Post,
    features: PostFeatures,
    is_name: Bools,
) -> None:
    """Set `post.addressee` from a weaker match on the first or last token of text `row`.

    `features.fuzzy_address` tells the network that the addressee is uncertain.
    """
    first_tokens, starts, ends, kinds = text[3:7]
    first_token, last_token = first_tokens[row], first_tokens[row + 1] - 1
    for token in range(first_token, last_token + 1, max(last_token - first_token, 1)):
        if is_name[token] or kinds[token] == LINK:
            continue
        match = matches[token]
        is_leading, is_unknown = token == first_token, match.rarity == 1
        is_marked = _has_address_marker(
            text, row, starts[token], ends[token], is_leading, is_unknown
        )
        if is_unknown:
            is_likely_name = _MIN_UNMARKED_SIMILARITY < match.similarity < 1
        else:
            is_likely_name = is_leading and match.similarity == 1 and match.rarity > 0.5
        is_marked &= match.similarity < 1
        if (is_marked or is_likely_name) and NO_PARTICIPANT != match.participant != post.author:
            post.addressee, is_name[token] = match.participant, is_marked
            features.fuzzy_address = 1
            features.marked_address, features.leading_address = is_marked, is_leading
            return
        features.addresses_unknown_name += is_marked and is_leading


@subkernel
def _record_addressee(
    post: Post, features: PostFeatures, participants: RecordArray[Participant]
) -> None:
    """Write the addressee's fields of `post` and `features`, and the author's `last_addressee`."""
    author = participants[post.author]
    if post.addressee != NO_PARTICIPANT:
        addressee = participants[post.addressee]
        features.has_addressee = 1
        features.has_second_addressee = post.second_addressee != NO_PARTICIPANT
        if post.has_mentions:
            features.marked_address = features.leading_address = 1
        features.same_addressee = post.addressee == author.last_addressee
        features.addressee_has_left = addressee.has_left
        if addressee.post_count:
            distance = post.sequence_number - addressee.last_post_number
            post.addressee_distance = min(distance, _MAX_DISTANCE)
            post.addressee_gap_s = abs(post.time_s - addressee.last_post_s)
        features.addressee_inactive = not 0 < post.addressee_distance <= WINDOW_SIZE
        author.last_addressee = post.addressee
    post.last_addressee = author.last_addressee


@subkernel
def _record_author(post: Post, features: PostFeatures, author: Participant) -> None:
    """Write the history of `author` into `post` and `features`, then add `post` to that history."""
    if author.post_count:
        post.own_distance = min(post.sequence_number - author.last_post_number, _MAX_DISTANCE)
        post.own_gap_s = abs(post.time_s - author.last_post_s)
        features.own_distance = np.log(np.float32(min(post.own_distance, 500))) / 4
        features.own_gap = scale_duration(min(post.own_gap_s, 14_400))
    if author.just_joined:
        features.just_joined = 1
        features.join_gap = scale_duration(min(abs(post.time_s - author.joined_s), 3600))
    features.is_first_post = author.post_count == 0
    features.speaker_post_count = LOG_COUNTS[min(author.post_count, 40)]
    features.speaker_addressing_rate = author.addressing_rate
    author.word_use_count = max(author.word_use_count - 1, 0)
    author.post_count, author.just_joined = author.post_count + 1, False
    rate_delta = features.has_addressee - author.addressing_rate
    author.addressing_rate += rate_delta / min(author.post_count, _AUTHOR_RATE_SPAN)
    author.last_post_number, author.last_post_s = post.sequence_number, post.time_s


@subkernel
def _record_repeated_words(text: TextArrays, row: int, post: Post, author: Participant) -> None:
    """Set `post.repeated_word_ratio` and `author.last_word_bits` from the words of text `row`.

    The bits are kept per author because users repeat a question long after it has left the window.
    """
    first_tokens, hashes = text[3], text[7]
    word_bits = repeated_count = 0
    for token in range(first_tokens[row], first_tokens[row + 1]):
        word_bit = 1 << (hashes[token] & 63)
        word_bits |= word_bit
        repeated_count += author.last_word_bits & word_bit != 0
    post.repeated_word_ratio = repeated_count / (first_tokens[row + 1] - first_tokens[row] + 1)
    author.last_word_bits = word_bits
