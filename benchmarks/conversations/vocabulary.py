"""Selection of the model's vocabulary, and unsupervised training of its word vectors."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from benchmarks.conversations.corpus import LabelledLog
from models.conversations.dtypes import WORD_VECTOR_SIZE
from models.conversations.text_features import look_up_all_tokens
from models.conversations.weights import EMBEDDING_ROW_COUNT, FALLBACK_ROW_COUNT, VocabularyEntry
from models.core.arrays import Floats
from models.core.records import RecordArray
from models.text.tokens import tokenise

_SLOT_COUNT = 1 << 14
_MAX_WORD_COUNT = _SLOT_COUNT * 5 // 8
_MIN_LOG_COUNT = 4
# A word is a nick if it is this many times more frequent in the logs that have a user of that name.
_NICK_FREQUENCY_RATIO = 4


def make_empty_vocabulary() -> RecordArray[VocabularyEntry]:
    """Return a hash table of `_SLOT_COUNT` empty slots."""
    vocabulary = VocabularyEntry.make_array(_SLOT_COUNT)
    vocabulary["rarity"] = 1
    return vocabulary


def build_vocabulary(logs: Sequence[LabelledLog]) -> RecordArray[VocabularyEntry]:
    """Return a hash table of the most frequent words in `logs`, with their word vectors."""
    word_counts = _count_common_words(logs)
    vocabulary = make_empty_vocabulary()
    for row, (word_hash, count) in enumerate(word_counts[:_MAX_WORD_COUNT], FALLBACK_ROW_COUNT):
        (slot,) = look_up_all_tokens(np.array([word_hash]), vocabulary)["vocabulary_slot"]
        rarity = 1 - np.log(count) / np.log(word_counts[0][1])
        vocabulary[slot] = word_hash, row if row < EMBEDDING_ROW_COUNT else 0, rarity, 0
    vocabulary["vector"] = np.rint(127 * _fit_word_vectors(logs, vocabulary))
    return vocabulary


def _count_common_words(logs: Sequence[LabelledLog]) -> list[tuple[int, int]]:
    """Return (hash, count) for each word in at least `_MIN_LOG_COUNT` `logs`, most frequent first.

    The nicks of users who appear in that many logs are excluded.
    """
    # In a log that has a user of the same name, a token counts as a nick. Otherwise it is a word.
    word_counts, word_log_counts = Counter[int](), Counter[int]()
    nick_counts, nick_log_counts = Counter[int](), Counter[int]()
    for log in logs:
        nick_hashes = np.unique(tokenise([event.user.strip("_") for event in log.events]).hashes)
        token_hashes = tokenise([event.text or "" for event in log.events]).hashes
        is_nick = np.isin(token_hashes, nick_hashes)
        word_log_counts.update(set(token_hashes[~is_nick].tolist()))
        word_counts.update(token_hashes[~is_nick].tolist())
        nick_log_counts.update(nick_hashes.tolist())
        nick_counts.update(token_hashes[is_nick].tolist())

    def is_common_word(word_hash: int) -> bool:
        nick_log_count = nick_log_counts[word_hash]
        nick_frequency = nick_counts[word_hash] / max(nick_log_count, 1)
        word_frequency = word_counts[word_hash] / max(len(logs) - nick_log_count, 1)
        is_frequent_nick = (
            nick_log_count >= _MIN_LOG_COUNT
            and nick_frequency > _NICK_FREQUENCY_RATIO * word_frequency
        )
        return word_log_counts[word_hash] >= _MIN_LOG_COUNT and not is_frequent_nick

    return [
        (word_hash, count)
        for word_hash, count in word_counts.most_common()
        if is_common_word(word_hash)
    ]


def _fit_word_vectors(
    logs: Sequence[LabelledLog], vocabulary: RecordArray[VocabularyEntry]
) -> Floats:
    """Return a unit vector per slot of `vocabulary`, or zeros for a word that `logs` lack.

    The vectors are a truncated SVD of the positive pointwise mutual information (PMI) matrix.
    """
    total_counts: sparse.csr_array = sum(_count_cooccurrences(log, vocabulary) for log in logs)
    matrix = total_counts.tocoo()
    marginals = np.asarray(matrix.sum(1)).ravel()
    context_probabilities = marginals**0.75 / (marginals**0.75).sum()
    pmi = np.log(matrix.data / marginals[matrix.row] / context_probabilities[matrix.col])
    matrix.data = np.maximum(pmi, 0) * matrix.data / (matrix.data + 1)
    components, singular_values, _ = randomized_svd(
        matrix.tocsr(), WORD_VECTOR_SIZE + 1, random_state=0
    )
    # The first component encodes only word frequency.
    vectors: Floats = normalize((components * np.sqrt(singular_values))[:, 1:])
    return vectors * (marginals > 0)[:, None]


def _count_cooccurrences(
    log: LabelledLog, vocabulary: RecordArray[VocabularyEntry]
) -> sparse.csr_array:
    """Return the symmetric co-occurrence counts in `log`, indexed by slot of `vocabulary`.

    Words co-occur within a post, and between a post and its related post: the latest by the user
    whose nick is its first word, or else the latest by its own author.
    """
    text = tokenise([event.text or "" for event in log.events])
    matches = look_up_all_tokens(text.hashes, vocabulary)
    slots, is_known = matches["vocabulary_slot"], matches["rarity"] < 1
    token_rows = np.repeat(np.arange(len(log.events)), np.diff(text.token_offsets))
    occurrences = sparse.csr_array(
        (np.ones(is_known.sum()), (token_rows[is_known], slots[is_known])),
        (len(log.events), _SLOT_COUNT),
    ).sign()
    latest_rows: dict[str, int] = {}
    related_rows = []
    for row, event in enumerate(log.events):
        first_word = (event.text or "").partition(" ")[0].rstrip(":,").lower()
        related_rows.append(latest_rows.get(first_word, latest_rows.get(event.user.lower(), row)))
        if event.text:
            latest_rows[event.user.lower()] = row
    cross_counts = occurrences.T @ occurrences[related_rows]
    return occurrences.T @ occurrences + cross_counts + cross_counts.T
