"""Sample events, and helpers that compare recorded results with the embedded runtime's."""

from operator import attrgetter

from models.core.events import encode_events
from models.core.processed_events import expand_results
from simulator.chat import ChatParameters, generate_events
from streams.app.settings import Settings
from streams.runtime.embedded import open_embedded_runtime
from streams.store.alerts import iter_alerts
from streams.store.database import open_store_exclusive
from streams.store.posts import select_posts
from tests.support.events import make_event
from tests.support.processes import wait_until


def simulate_chat(communities, post_count):
    """Return `post_count` posts for each of `communities`, with incidents, sorted by time."""
    events = [
        simulated.event
        for seed, name in enumerate(communities)
        for simulated in generate_events(
            ChatParameters(seed=seed, community=name, posts=post_count, incidents_per_hour=20)
        )
    ]
    return sorted(events, key=attrgetter("ts"))


def make_event_of_size(number, byte_count, **fields):
    """Return a valid event whose encoded line has `byte_count` bytes."""
    links = ("a" * 50_000,) * (byte_count // 50_003 - 1)
    base_event = make_event(number, text="", links=links, **fields)
    padding = "a" * (byte_count - len(encode_events([base_event])))
    return make_event(number, text=padding, links=links, **fields)


def find_community_in_partition(topic, partition):
    names = (f"guild-{number}" for number in range(1000))
    return next(name for name in names if topic.get_partition(name) == partition)


def load_results(db):
    views = db.execute("SELECT * FROM views ORDER BY community, type, key").fetchall()
    posts = list(select_posts(db, "ORDER BY community, seq"))
    return {"posts": posts, "alerts": list(iter_alerts(db)), "views": views}


def compute_embedded_results(events, directory):
    with open_store_exclusive(directory / "embedded") as db:
        with open_embedded_runtime(db, Settings()) as runtime:
            runtime.submit(events)
        return load_results(db)


def record_until_count(runtime, db, event_count):
    """Run `runtime` until `db` has at least `event_count` events."""

    def record_and_check():
        runtime.run_due_tasks()
        return db.execute("SELECT count(*) FROM events").fetchone()[0] >= event_count

    wait_until(record_and_check, timeout_s=90)


def record_all_results(pipeline, runtime, db):
    """Run `runtime` until `db` has every record that the topics of `pipeline` have now."""
    topics = pipeline.topics
    record_count = len(pipeline.read_records(topics.results)) + len(
        pipeline.read_records(topics.rejected)
    )

    def record_and_check():
        runtime.run_due_tasks()
        query = "SELECT total(next_offset) FROM kafka_offsets"
        return db.execute(query).fetchone()[0] >= record_count

    wait_until(record_and_check, timeout_s=90)


class RecordingListener:
    def __init__(self):
        self.results, self.rejected_lines = [], []

    def on_results(self, results):
        self.results += expand_results(results)

    def on_rejected(self, lines):
        self.rejected_lines += lines
