"""The chat room model of Çamtepe, Goldberg, Magdon-Ismail and Krishnamoorthy (2005).

Each user belongs to one group (their subtopic), in which one member posts at a time. The log merges
the groups' posts at second resolution, and has no text. Time is divided into regions: users arrive
in the first and leave in the last. The next author follows the K-step rule: the i-th most recent
author has weight i, up to K, and every other user has weight K + 1.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Literal, NamedTuple

from models.core.events import Event
from simulator.engine import SimulationRandom
from simulator.ground_truth import GroundTruth, LabeledEvent
from simulator.parameters import InvalidParameterError, SimulationParameters

GapDistribution = Literal["geometric", "uniform", "normal"]

ROOM = "#paper"


@dataclass(frozen=True, kw_only=True)
class PaperParameters(SimulationParameters):
    # The log ends at whichever of `posts` and `duration_s` is reached first.
    posts: int | None = 10_000
    duration_s: int | None = None
    regions: int = 10
    users: int = 50
    groups: int = 5
    # A user picks the i-th group with weight 1 / i ** skew, so 0 is uniform.
    skew: float = 0.0
    # A gap within a group is `min_gap_s` plus a random variate with mean `gap_mean_s`.
    min_gap_s: int = 3
    gap_distribution: GapDistribution = "geometric"
    gap_mean_s: float = 30.0
    # The standard deviation of a uniform or normal variate. A geometric one has only a mean.
    gap_deviation_s: float = 10.0
    # The K of the K-step rule.
    history: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.posts is None and self.duration_s is None:
            raise InvalidParameterError("posts", "is required if no duration is given")
        for name in ("posts", "duration_s", "users", "groups", "gap_mean_s"):
            self.validate_range(name, 1)
        for name in ("min_gap_s", "gap_deviation_s", "history"):
            self.validate_range(name, 0)
        self.validate_range("regions", 2)
        self.validate_range("skew", 0, 10)


class _Session(NamedTuple):
    user: str
    arrival_s: float
    departure_s: float


class _ScheduledPost(NamedTuple):
    """A post to be emitted. The random `tiebreaker` shuffles the posts of one second."""

    time_s: int
    tiebreaker: float
    group: int
    user: str


def generate_events(parameters: PaperParameters) -> Iterator[LabeledEvent]:
    """Yield the labeled posts of the chat room that `parameters` describe, in time order."""
    rng = SimulationRandom(parameters.seed)
    posts = heapq.merge(
        *(
            _schedule_group_posts(group, sessions, parameters, rng)
            for group, sessions in _sample_sessions(parameters, rng).items()
        )
    )
    start_s, prefix = int(parameters.start_s), parameters.id_prefix
    first_ids: dict[int, str] = {}
    latest_ids: dict[int, str] = {}
    for number, (time_s, _, group, user) in enumerate(islice(posts, parameters.posts), 1):
        event = Event(
            id=f"{prefix}{number}",
            ts=datetime.fromtimestamp(start_s + time_s, UTC),
            community=parameters.community,
            room=ROOM,
            user=user,
        )
        conversation = first_ids.setdefault(group, event.id)
        yield LabeledEvent(event, GroundTruth(latest_ids.get(group), conversation, group=group))
        latest_ids[group] = event.id


def _sample_sessions(
    parameters: PaperParameters, rng: SimulationRandom
) -> dict[int, list[_Session]]:
    """Sample each user's group, arrival and departure, and return the sessions by group."""
    weights = [1 / (group + 1) ** parameters.skew for group in range(parameters.groups)]
    groups = rng.choices(range(parameters.groups), weights, k=parameters.users)
    mean_gap_s = parameters.min_gap_s + parameters.gap_mean_s
    duration_s = parameters.duration_s or (parameters.posts or 0) * mean_gap_s / len(set(groups))
    region_s = duration_s / parameters.regions

    sessions: dict[int, list[_Session]] = {}
    for number, group in enumerate(groups, 1):
        arrival_s = rng.uniform(0, region_s)
        departure_s = duration_s - rng.uniform(0, region_s)
        sessions.setdefault(group, []).append(_Session(f"user{number}", arrival_s, departure_s))
    if parameters.duration_s is None:
        # `duration_s` is an estimate, so one user per group stays until `posts` is reached.
        for group_sessions in sessions.values():
            group_sessions.sort(key=lambda session: session.departure_s)
            group_sessions[-1] = group_sessions[-1]._replace(departure_s=math.inf)
    return sessions


def _schedule_group_posts(
    group: int, sessions: list[_Session], parameters: PaperParameters, rng: SimulationRandom
) -> Iterator[_ScheduledPost]:
    """Yield the posts of `group`, from the first arrival to the last departure in `sessions`."""
    sample_gap_s = _make_gap_sampler(parameters, rng)
    # In descending order, so that `pop` returns the earliest.
    arrivals = sorted(sessions, key=lambda session: -session.arrival_s)
    departures = sorted(sessions, key=lambda session: -session.departure_s)
    present_users: list[str] = []
    recent_authors: list[str] = []
    time_s = math.ceil(arrivals[-1].arrival_s)
    while True:
        while arrivals and arrivals[-1].arrival_s <= time_s:
            present_users.append(arrivals.pop().user)
        while departures and departures[-1].departure_s < time_s:
            present_users.remove(departures.pop().user)
        if not present_users:
            return
        author = _sample_next_author(present_users, recent_authors, parameters.history, rng)
        recent_authors = [author, *(user for user in recent_authors if user != author)][
            : parameters.history
        ]
        yield _ScheduledPost(time_s, rng.random(), group, author)
        time_s += parameters.min_gap_s + max(0, sample_gap_s())


def _sample_next_author(
    present_users: list[str], recent_authors: list[str], history: int, rng: SimulationRandom
) -> str:
    """Sample one of `present_users` by the K-step rule, where K is `history`.

    Rejection sampling makes the cost independent of the group's size.
    """
    while True:
        user = rng.choose_item(present_users)
        if (
            user not in recent_authors
            or rng.random() * (history + 1) < recent_authors.index(user) + 1
        ):
            return user


def _make_gap_sampler(parameters: PaperParameters, rng: SimulationRandom) -> Callable[[], int]:
    """Return a function that samples whole seconds from `parameters.gap_distribution`."""
    mean_s, deviation_s = parameters.gap_mean_s, parameters.gap_deviation_s
    match parameters.gap_distribution:
        case "geometric":
            # The floor of an exponential variate is geometric on 0, 1, 2…
            rate = math.log1p(1 / mean_s)
            return lambda: int(rng.expovariate(rate))
        case "uniform":
            half_width_s = deviation_s * math.sqrt(3)
            return lambda: round(rng.uniform(mean_s - half_width_s, mean_s + half_width_s))
        case "normal":
            return lambda: round(rng.gauss(mean_s, deviation_s))
