"""Recall of the candidate pair search, on a bulletin board too large to score every pair."""

from typing import Annotated

import numpy as np
import typer

from models.core.arrays import Floats, Ints
from models.interests.correlation import compute_correlations
from models.interests.pairs import WeightedPairs
from models.interests.settings import InterestSettings, parse_window
from models.interests.similarity import compute_global_similarities
from models.interests.sliding_windows import build_slots
from models.timelines.history import ASPECTS, CommunityHistory
from tests.support.forum_histories import generate_board_history

_WINDOW = parse_window(InterestSettings().window)
_TOP_K = 10


def main(
    user_count: Annotated[int, typer.Option("--users")] = 50_000,
    sample_size: Annotated[int, typer.Option("--sample")] = 50,
) -> None:
    """Print the top-10 recall for --sample users of a synthetic board with --users users."""
    history, members = generate_board_history(user_count), np.arange(user_count)
    pairs = compute_correlations(history, members, _WINDOW).pairs
    recall = _compute_top_k_recall(history, members, pairs, sample_size)
    print(f"Top-{_TOP_K} recall on {sample_size} users: {recall:.3f}")


def _compute_top_k_recall(
    history: CommunityHistory, members: Ints, pairs: WeightedPairs, sample_size: int
) -> float:
    """Return the fraction of the exact `_TOP_K` neighbours that are also the top ones in `pairs`.

    The result is the mean over `sample_size` random `members`.
    """
    sampled_members = np.random.default_rng(0).choice(members, sample_size, replace=False)
    sources, targets = np.repeat(sampled_members, len(members)), np.tile(members, sample_size)
    aspect_similarities = [
        compute_global_similarities(
            build_slots(history, members, aspect, _WINDOW), sources, targets
        )
        for aspect in ASPECTS
    ]
    exact_scores: Floats = np.sum(aspect_similarities, axis=0)
    exact_scores[sources == targets] = 0
    approximate_scores = pairs.to_matrix(len(members))[sampled_members].toarray()
    exact_neighbours = np.argsort(-exact_scores.reshape(sample_size, -1))[:, :_TOP_K]
    approximate_neighbours = np.argsort(-approximate_scores)[:, :_TOP_K]
    is_retrieved = [
        np.isin(expected, actual)
        for expected, actual in zip(exact_neighbours, approximate_neighbours, strict=True)
    ]
    return float(np.mean(is_retrieved))


if __name__ == "__main__":
    typer.run(main)
