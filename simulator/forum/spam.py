"""Incidents injected into a forum: single spammers, waves, and a benign newcomer with a link."""

from collections.abc import Iterator
from itertools import cycle, islice

from models.core.durations import HOUR_S, MINUTE_S
from simulator.engine import Process, Simulation
from simulator.forum.accounts import ForumAccount, make_legitimate_account, make_spam_account
from simulator.ground_truth import GroundTruth
from simulator.spam_text import generate_spam_text, obfuscate_spam_text
from simulator.usernames import generate_letters

_SPAM_TAGS = ("free", "money", "bonus", "cheap", "best", "online", "offer", "win")
_INTRODUCTIONS = (
    "Hello, I have been reading for a while and keep notes on my projects at",
    "New here, and glad to have found this place. Pictures of my first attempt are on",
    "Greetings from a beginner. I wrote down what went wrong so far:",
    "Just signed up to say thanks for the advice. You can see the result at",
)


def inject_incidents(
    simulation: Simulation,
    rooms: list[str],
    usernames: Iterator[str],
    incident_count: int,
    duration_s: float,
) -> Process:
    """Start `incident_count` incidents, cycling through the kinds, over 10-80% of `duration_s`."""
    factory = _ForumIncidentFactory(simulation, rooms, usernames)
    kinds = (
        ("spammer", True, factory.simulate_spammer),
        ("slow-wave", True, factory.simulate_slow_wave),
        ("newcomer", False, factory.simulate_newcomer),
        ("fast-wave", True, factory.simulate_fast_wave),
    )
    yield 0.1 * duration_s
    for incident_number, (kind, harmful, make_process) in enumerate(
        islice(cycle(kinds), incident_count), 1
    ):
        simulation.start_process(
            make_process(
                GroundTruth(incident=kind, incident_number=incident_number, harmful=harmful)
            )
        )
        yield 0.7 * duration_s / incident_count


class _ForumIncidentFactory:
    """Creates the process of each incident kind. `truth` labels all events of an incident."""

    def __init__(self, simulation: Simulation, rooms: list[str], usernames: Iterator[str]) -> None:
        self._simulation = simulation
        self._rng = simulation.rng
        self._rooms = rooms
        self._usernames = usernames

    def simulate_spammer(self, truth: GroundTruth) -> Process:
        return self._simulate_spam_account(
            generate_spam_text(self._rng), self._rng.randint(3, 6), truth
        )

    def simulate_slow_wave(self, truth: GroundTruth) -> Process:
        return self._simulate_wave(2 * HOUR_S, truth)

    def simulate_fast_wave(self, truth: GroundTruth) -> Process:
        return self._simulate_wave(20, truth)

    def simulate_newcomer(self, truth: GroundTruth) -> Process:
        """Emit a legitimate new account's introduction, which contains a link."""
        yield self._rng.sample_delay(HOUR_S)
        account = make_legitimate_account(self._simulation, next(self._usernames), 2 * HOUR_S)
        link = f"https://{generate_letters(self._rng, 7)}.example/"
        text = f"{self._rng.choose_item(_INTRODUCTIONS)} {link}"
        self._open_thread(account, text, ("introductions",), truth)

    def _simulate_wave(self, mean_gap_s: float, truth: GroundTruth) -> Process:
        """Emit one spam text from 8 to 14 new accounts, on average `mean_gap_s` apart."""
        text = generate_spam_text(self._rng)
        for _ in range(self._rng.randint(8, 14)):
            self._simulation.start_process(self._simulate_spam_account(text, 1, truth))
            yield self._rng.sample_delay(mean_gap_s)

    def _simulate_spam_account(self, text: str, thread_count: int, truth: GroundTruth) -> Process:
        """Emit `thread_count` threads with variants of `text` from a new account, then its ban."""
        account = make_spam_account(self._simulation)
        for _ in range(thread_count):
            tags = tuple(self._rng.sample(_SPAM_TAGS, self._rng.randint(1, 6)))
            room = self._open_thread(account, obfuscate_spam_text(text, self._rng), tags, truth)
            yield self._rng.sample_delay(MINUTE_S)
        yield self._rng.sample_delay(HOUR_S)
        self._simulation.emit_event(room, account.user, truth, kind="ban")

    def _open_thread(
        self, account: ForumAccount, text: str, tags: tuple[str, ...], truth: GroundTruth
    ) -> str:
        """Emit the first post of a thread by `account` on a random board, and return the board."""
        room = self._rng.choose_item(self._rooms)
        self._simulation.emit_event(
            room,
            account.user,
            truth.with_conversation(self._simulation.next_id),
            text=text,
            thread=self._simulation.next_id,
            title=" ".join(text.split()[:6]),
            tags=tags,
            attrs=account.attrs,
        )
        return room
