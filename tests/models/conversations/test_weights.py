"""The stored names in the weights file, and the quantized network."""

import numpy as np

from models.conversations.dtypes import POST_UNITS
from models.conversations.weights import (
    DEFAULT_WEIGHTS_PATH,
    NetworkWeights,
    Weights,
    load_weights,
    save_weights,
)


def test_save_weights_reproduces_keys_dtypes_and_values_of_packaged_file(tmp_path):
    save_weights(load_weights(), tmp_path / "weights.npz")
    with np.load(tmp_path / "weights.npz") as actual, np.load(DEFAULT_WEIGHTS_PATH) as expected:
        assert actual.files == expected.files
        for key in expected.files:
            np.testing.assert_array_equal(actual[key], expected[key], strict=True)


def test_quantized_network_rounds_embeddings_to_nearest_step():
    weights = load_weights()
    (quantized,) = weights.quantized_network
    embeddings, step = quantized["embeddings"], quantized["embedding_step"]
    expected = weights.network["embeddings"].reshape(-1, POST_UNITS)
    np.testing.assert_allclose(embeddings[:, :POST_UNITS] * step, expected, atol=0.501 * step)
    assert not embeddings[:, POST_UNITS:].any()


def test_quantized_network_of_untrained_weights_is_zero():
    weights = Weights(load_weights().vocabulary, NetworkWeights.make_array(1))
    assert not weights.quantized_network["embeddings"].any()
