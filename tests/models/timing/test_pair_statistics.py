from collections import Counter
from itertools import pairwise
from random import Random

import pytest

from models.timing.pair_statistics import (
    CONTROL_BIN,
    LOOKBACK_POSTS,
    MAX_SPEAKERS,
    WINDOWS_S,
    PairStatistics,
    PostBuffer,
)


def generate_posts(post_count, user_count):
    rng, time_s, posts = Random(0), 0, []
    for _ in range(post_count):
        time_s += rng.choice([0, 0, 0.5, 1, 2, 5, 30, -3, 700])
        posts.append((f"user{rng.randrange(user_count)}", time_s))
    return posts


def build_statistics(posts, block_size):
    statistics = PairStatistics()
    for start in range(0, len(posts), block_size):
        users, times_s = zip(
            *posts[start - statistics.overlap_count : start + block_size], strict=True
        )
        statistics = statistics.add_posts(PostBuffer(list(users), list(times_s), [1] * len(users)))
    return statistics


def list_name_pairs(statistics, rows):
    id_pairs = zip(rows.first, rows.second, strict=True)
    return [
        frozenset((statistics.speakers[first], statistics.speakers[second]))
        for first, second in id_pairs
    ]


@pytest.mark.parametrize("block_size", [7, 100, 1000])
def test_pair_statistics_match_brute_force_for_any_block_size(block_size):
    posts = generate_posts(1000, user_count=12)
    expected_min_gaps_s, expected_counts = {}, Counter()
    for index, (user, time_s) in enumerate(posts):
        for distance, (other, other_s) in enumerate(
            reversed(posts[max(0, index - LOOKBACK_POSTS) : index])
        ):
            pair, gap_s = frozenset((user, other)), abs(time_s - other_s)
            if user != other and distance == 0 and gap_s <= 600:
                expected_min_gaps_s[pair] = min(gap_s, expected_min_gaps_s.get(pair, gap_s))
            if user != other and gap_s < WINDOWS_S[-1]:
                expected_counts[pair, sum(gap_s >= window_s for window_s in WINDOWS_S)] += 1

    statistics = build_statistics(posts, block_size)
    rows = statistics.get_min_gaps(include_held_out=True)
    assert (
        dict(zip(list_name_pairs(statistics, rows), rows.values, strict=True))
        == expected_min_gaps_s
    )
    rows, actual_counts = statistics.gap_counts.unpack_rows(), Counter()
    for pair, gap_bin, count in zip(
        list_name_pairs(statistics, rows), rows.gap_bin, rows.values, strict=True
    ):
        actual_counts[pair, gap_bin] += count * (gap_bin != CONTROL_BIN)
    assert +actual_counts == expected_counts


def test_control_weights_sum_to_held_out_collision_count():
    rows = build_statistics(generate_posts(1000, user_count=12), 100).gap_counts.unpack_rows()
    is_control = rows.gap_bin == CONTROL_BIN
    held_out_weight = rows.values[~is_control & (rows.held_out == 1)].sum()
    assert rows.values[is_control].sum() == pytest.approx(held_out_weight)
    assert 0 < held_out_weight < 0.25 * rows.values[~is_control].sum()


def test_pair_statistics_keep_most_recent_speakers_and_their_gaps():
    posts = generate_posts(5000, user_count=1000)
    statistics = build_statistics(posts, 500)
    recent_speakers = list(dict.fromkeys(user for user, _ in reversed(posts)))[:MAX_SPEAKERS]
    assert sorted(statistics.speakers) == sorted(recent_speakers)

    gaps = {
        (frozenset((first, second)), abs(second_s - first_s))
        for (first, first_s), (second, second_s) in pairwise(posts)
    }
    rows = statistics.get_min_gaps(include_held_out=True)
    assert len(rows.values) > MAX_SPEAKERS
    assert set(zip(list_name_pairs(statistics, rows), rows.values.tolist(), strict=True)) <= gaps
