"""Generates an event stream with anomalies, and runs a monitor on it.

As a script, it restores snapshots from stdin and prints the summary of the events that follow.
"""

import random
import sys
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from models.core.events import EXPIRED, Event
from models.core.processed_events import expand_results
from models.core.results import Alert, View
from models.detectors.settings import Rule
from models.subgroups.conditions import Condition
from simulator import chat, forum, paper
from streams.app.settings import Settings
from streams.monitor.monitor import Monitor

# The default settings have no rules, so they would leave the rules model untested.
SETTINGS = Settings(
    rules=(
        Rule((Condition("links", at_least=1),)),
        Rule((Condition("posts", below=3), Condition("replies_received", equals=0))),
    )
)
_EDGE_CASE_TEXTS = [
    None,
    "",
    "大家好，今天喝茶吗",
    "مرحبا بالجميع",
    "😦 " * 40,
    "word " * 900,
    "\x00\x1b[2J",
]


def make_anomalous_stream(seed):
    """Return the interleaved events of three simulated communities, with injected anomalies."""
    rng = random.Random(seed)
    simulations = [
        chat.generate_events(chat.ChatParameters(seed=seed, posts=2500, incidents_per_hour=20)),
        forum.generate_events(forum.ForumParameters(seed=seed, posts=500, incidents=4)),
        paper.generate_events(paper.PaperParameters(seed=seed, posts=500, users=12, groups=3)),
    ]
    streams = [
        _inject_anomalies([replace(event, community=name) for event, _ in simulation], rng)
        for name, simulation in zip(["chat", "forum", "paper"], simulations, strict=True)
    ]
    iterators = [iterator for stream in streams for iterator in [iter(stream)] * len(stream)]
    rng.shuffle(iterators)
    return [next(iterator) for iterator in iterators]


def _inject_anomalies(events, rng):
    output_events = []
    for event in events:
        output_events.append(event)
        if rng.random() < 0.08:
            earlier = rng.choice(output_events[-200:])
            output_events.append(rng.choice(_list_anomalies(event, earlier, rng)))
    return output_events


def _list_anomalies(event, earlier, rng):
    """Return one event of each anomalous kind that could follow `event` and refer to `earlier`."""
    copy = replace(event, id=f"odd-{event.id}")
    minimal = Event(
        id=copy.id, ts=event.ts, community=event.community, room=event.room, user=event.user
    )
    return [
        earlier,
        replace(copy, ts=event.ts - timedelta(hours=30)),
        replace(copy, ts=datetime(rng.choice([1970, 2099]), 1, 1, tzinfo=UTC)),
        replace(minimal, text=rng.choice(_EDGE_CASE_TEXTS)),
        replace(minimal, text="as I said", reply_to=earlier.id, mentions=(earlier.user,)),
        replace(minimal, text="hello", name="A Display Name", room="#quiet"),
        replace(minimal, kind="rename", target=f"{event.user}_"),
        replace(minimal, kind="edit", target=earlier.id, text="on second thoughts"),
        replace(minimal, kind="delete", target=earlier.id),
        replace(minimal, kind="ban"),
        replace(minimal, kind="verdict", room="", target=rng.choice(["spam", "ok"])),
        replace(minimal, kind="forget", room="", user=earlier.user),
        replace(minimal, kind="forget", room="", ts=earlier.ts, target=EXPIRED),
    ]


def run_monitor(monitor, event_batches, *, refresh_after_each_batch=False):
    """Return the results of `event_batches`, followed by the final views."""
    results = []
    for batch in event_batches:
        results += expand_results(monitor.process_events(batch))
        if refresh_after_each_batch:
            results += monitor.collect_stale_views()
    return results + monitor.collect_stale_views()


def summarize_results(results):
    """Return `results` as JSON values: `events` by community, and the `latest` alerts and views."""
    events, latest = {}, {}
    for result in results:
        document = msgspec.json.decode(msgspec.json.encode(result))
        if isinstance(result, Alert):
            latest[f"{result.community} alert {result.id}"] = document
        elif isinstance(result, View):
            latest[f"{result.community} {document['type']} {result.key}"] = document
        else:
            events.setdefault(result.community, []).append(document)
    return {"events": events, "latest": latest}


def _resume_from_stdin():
    payload = sys.stdin.buffer.read()
    snapshots, events = msgspec.msgpack.decode(payload, type=tuple[dict[str, bytes], list[Event]])
    monitor = Monitor(SETTINGS)
    for name, snapshot in snapshots.items():
        monitor.open_community(name, snapshot)
    summary = summarize_results(run_monitor(monitor, [events]))
    sys.stdout.buffer.write(msgspec.json.encode(summary))


if __name__ == "__main__":
    _resume_from_stdin()
