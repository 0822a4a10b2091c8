"""Chat logs with labelled reply links, such as those of Kummerfeld et al. (2019)."""

import gzip
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import networkx as nx

from models.core.events import Event, decode_event


@dataclass
class LabelledLog:
    """The events of one community, and the gold parents of those that are labelled."""

    events: list[Event]
    # Parent ids by event id. An event that starts a conversation is its own parent.
    parents: dict[str, list[str]]


def read_corpus(path_prefix: Path) -> list[LabelledLog]:
    """Return one log per community in `<path_prefix>.{events,gold}.jsonl.gz`."""
    logs: dict[str, LabelledLog] = defaultdict(lambda: LabelledLog([], {}))
    with gzip.open(f"{path_prefix}.events.jsonl.gz") as lines:
        for event in map(decode_event, lines):
            logs[event.community].events.append(event)
    with gzip.open(f"{path_prefix}.gold.jsonl.gz") as lines:
        for label in map(json.loads, lines):
            logs[label["community"]].parents[label["id"]] = label["parents"]
    return list(logs.values())


def assign_conversations[Node](parents: dict[Node, list[Node]]) -> dict[Node, int]:
    """Map each key of `parents` to the index of its connected component in the reply graph."""
    graph = nx.Graph(
        (node, parent) for node, node_parents in parents.items() for parent in node_parents
    )
    component_indices = {
        node: index
        for index, component in enumerate(nx.connected_components(graph))
        for node in component
    }
    return {node: component_indices[node] for node in parents}
