import json

import pytest


def test_interests_edge_weight_matches_the_correlation_of_that_pair(hubbub, forum_store):
    document = json.loads(hubbub("interests", "--window", "3", "--json").stdout)
    assert [len(group) for group in document["groups"]] == [4, 4, 4]
    *user_pair, edge_weight = document["edges"][-1]
    pair = json.loads(hubbub("interests", "--window", "3", "--pair", *user_pair, "--json").stdout)
    assert pair["correlation"] == pytest.approx((pair["boards"] + pair["topics"]) / 2)
    assert pair["correlation"] == pytest.approx(edge_weight * document["strongest_correlation"])
    assert "Group 1: 4 members" in hubbub("interests", "--window", "3").stdout
