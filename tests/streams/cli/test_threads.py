import json

from tests.support.subject_events import make_subject_events


def test_threads_keeps_cluster_ids_when_posts_are_added(hubbub, replay_events):
    def query_clusters():
        """Return the distinct `(room, cluster)` pairs, and the number of threads."""
        threads = json.loads(hubbub("threads", "--clusters", 3, "--json").stdout)["threads"]
        return {(thread["room"], thread["cluster"]) for thread in threads}, len(threads)

    replay_events(make_subject_events(["tea", "bikes", "stars", "tea"], 40))
    initial_clusters, _ = query_clusters()
    replay_events(make_subject_events(["stars"], 40, first_id=1000))
    assert query_clusters() == (initial_clusters, 80)
    assert len(initial_clusters) == 3
    assert "led by tea-fan" in hubbub("threads", "--room", "tea", "--view", "words").stdout
