"""The model's learned parameters. `python -m benchmarks.conversations.train` writes them."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from models.conversations.dtypes import (
    HIDDEN_UNITS,
    PADDED_POST_UNITS,
    PAIR_FEATURE_COUNT,
    POST_FEATURE_COUNT,
    POST_UNITS,
    SECOND_LAYER_UNITS,
    WORD_VECTOR_SIZE,
)
from models.core.records import Record, RecordArray, field
from models.kernels.matmul import quantize_matrix
from models.text.tokens import EMOJI

DEFAULT_WEIGHTS_PATH = Path(__file__).with_name("weights.npz")

# The first embedding rows are fallbacks, one per token kind, for tokens without their own row.
FALLBACK_ROW_COUNT = EMOJI + 1
EMBEDDING_ROW_COUNT = 2048

_CACHE_LINE_BYTES = 64


class VocabularyEntry(Record):
    """A slot of a hash table with linear probing. An empty slot has `hash` 0 and `rarity` 1."""

    hash = field(np.int64)
    embedding_row = field(np.int32, stored_name="row")  # 0 if the word has none
    rarity = field(np.float32)  # 0 for the most common word
    vector = field(np.int8, WORD_VECTOR_SIZE)  # with a norm of 127


class NetworkWeights(Record):
    """The network's parameters, as training produces them.

    Each matrix has one row per input. The stored names are the keys of the weights file.
    """

    # Three tables: for any word of a post, for its first word, and for its last word.
    embeddings = field(np.float32, (3, EMBEDDING_ROW_COUNT, POST_UNITS))
    post_feature_weights = field(
        np.float32, (POST_FEATURE_COUNT, POST_UNITS), stored_name="trait_weights"
    )
    post_bias = field(np.float32, POST_UNITS)
    # From the post layer to the reply encoding, followed by the parent encoding.
    role_weights = field(np.float32, (POST_UNITS, 2 * HIDDEN_UNITS))
    role_bias = field(np.float32, 2 * HIDDEN_UNITS)
    pair_weights = field(np.float32, (PAIR_FEATURE_COUNT, HIDDEN_UNITS))
    hidden_weights = field(np.float32, (HIDDEN_UNITS, SECOND_LAYER_UNITS))
    # From each hidden unit's maximum over the candidates.
    pooled_weights = field(
        np.float32, (HIDDEN_UNITS, SECOND_LAYER_UNITS), stored_name="rival_weights"
    )
    hidden_bias = field(np.float32, SECOND_LAYER_UNITS)
    score_weights = field(np.float32, SECOND_LAYER_UNITS)
    start_score = field(np.float32)


class QuantizedNetwork(Record):
    """`NetworkWeights` for inference, as one record: a cheaper kernel argument than many arrays.

    The matrices are results of `quantize_matrix`, and the post layer is padded with zero units.
    """

    # The three tables, concatenated, in units of `embedding_step`. A row fills one cache line.
    embeddings = field(np.int8, (3 * EMBEDDING_ROW_COUNT, PADDED_POST_UNITS))
    post_feature_weights = field(np.int16, (POST_FEATURE_COUNT // 2, PADDED_POST_UNITS, 2))
    post_bias = field(np.float32, PADDED_POST_UNITS)
    reply_weights = field(np.int16, (POST_UNITS // 2, HIDDEN_UNITS, 2))
    reply_bias = field(np.float32, HIDDEN_UNITS)
    parent_weights = field(np.int16, (POST_UNITS // 2, HIDDEN_UNITS, 2))
    parent_bias = field(np.float32, HIDDEN_UNITS)
    pair_weights = field(np.int16, (PAIR_FEATURE_COUNT // 2, HIDDEN_UNITS, 2))
    hidden_weights = field(np.int16, (HIDDEN_UNITS // 2, SECOND_LAYER_UNITS, 2))
    pooled_weights = field(np.int16, (HIDDEN_UNITS // 2, SECOND_LAYER_UNITS, 2))
    hidden_bias = field(np.float32, SECOND_LAYER_UNITS)
    score_weights = field(np.float32, SECOND_LAYER_UNITS)
    start_score = field(np.float32)
    embedding_step = field(np.float32)


@dataclass(frozen=True, eq=False)
class Weights:
    """The contents of a weights file."""

    vocabulary: RecordArray[VocabularyEntry]
    network: RecordArray[NetworkWeights]  # one element

    @cached_property
    def quantized_network(self) -> RecordArray[QuantizedNetwork]:
        """`network` in the form that the kernel reads, as an array of one element."""
        network, quantized = self.network, _allocate_quantized_network()
        embeddings = network["embeddings"].reshape(-1, POST_UNITS)
        step = max(embeddings.max(), -embeddings.min()) / np.iinfo(np.int8).max or 1
        quantized["embedding_step"] = step
        quantized["embeddings"][..., :POST_UNITS] = np.rint(embeddings / step)
        post_feature_weights = quantize_matrix(network["post_feature_weights"])
        quantized["post_feature_weights"][:, :, :POST_UNITS] = post_feature_weights
        quantized["post_bias"][:, :POST_UNITS] = network["post_bias"]
        for role, units in (("reply", slice(HIDDEN_UNITS)), ("parent", slice(HIDDEN_UNITS, None))):
            quantized[f"{role}_weights"] = quantize_matrix(network["role_weights"][..., units])
            quantized[f"{role}_bias"] = network["role_bias"][..., units]
        for name in ("pair_weights", "hidden_weights", "pooled_weights"):
            quantized[name] = quantize_matrix(network[name])
        for name in ("hidden_bias", "score_weights", "start_score"):
            quantized[name] = network[name]
        return quantized


def _allocate_quantized_network() -> RecordArray[QuantizedNetwork]:
    """Return one zeroed `QuantizedNetwork`, aligned to a cache line.

    Loads that cross cache lines take twice as long.
    """
    byte_count = QuantizedNetwork.dtype.itemsize
    buffer = np.zeros(byte_count + _CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return QuantizedNetwork.view_array(buffer[start : start + byte_count])


def save_weights(weights: Weights, path: Path) -> None:
    """Write `weights` to `path` as a compressed `.npz` file, with the network in float16."""
    network = NetworkWeights.view_stored(weights.network)
    arrays = {key: network[key].astype(np.float16) for key in network.dtype.names or ()}
    vocabulary = VocabularyEntry.view_stored(weights.vocabulary)
    np.savez_compressed(path, allow_pickle=False, vocabulary=vocabulary, **arrays)


@cache
def load_weights(path: Path = DEFAULT_WEIGHTS_PATH) -> Weights:
    """Return the weights that `save_weights` wrote to `path`. Callers share the cached result."""
    network = NetworkWeights.make_array(1)
    stored_network = NetworkWeights.view_stored(network)
    with np.load(path) as archive:
        for key in stored_network.dtype.names or ():
            stored_network[key] = archive[key]
        return Weights(VocabularyEntry.view_array(archive["vocabulary"]), network)
