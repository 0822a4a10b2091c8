"""Incidents injected into a chat: attacks, and benign activity that resembles them."""

from itertools import cycle

from models.core.durations import HOUR_S, MINUTE_S
from simulator.chat.rooms import ChatRoom, join_room, leave_room
from simulator.engine import Process, Simulation
from simulator.ground_truth import GroundTruth
from simulator.spam_text import generate_spam_text, obfuscate_spam_text
from simulator.usernames import generate_letters, generate_spam_username

_FLOOD_TEXTS = ("wake up", "boring", "look at me", "lol", "nobody cares", "dead room", "spam time")
_CHANT_TEXTS = ("happy birthday!!", "congratulations!", "hip hip hooray", "gg", "well done \\o/")
_LOG_LEVELS = ("INFO", "DEBUG", "WARN", "ERROR")
_LOG_LINES = ("opened", "read header of", "retrying", "checksum differs in", "closed", "skipped")
_COMMIT_SUBJECTS = ("Fix a typo in", "Rewrite", "Add pictures to", "Shorten", "Update the links in")


def inject_incidents(
    simulation: Simulation, rooms: list[ChatRoom], incidents_per_hour: float
) -> Process:
    """Start about `incidents_per_hour` incidents in `rooms`, cycling through the kinds forever.

    The first is delayed too, so that some members are regulars by then.
    """
    factory = _ChatIncidentFactory(simulation, rooms)
    kinds = (
        ("fast-wave", True, factory.simulate_fast_wave),
        ("paste", False, factory.simulate_paste),
        ("flood", True, factory.simulate_flood),
        ("slow-wave", True, factory.simulate_slow_wave),
        ("commit-bot", False, factory.simulate_commit_bot),
        ("mention-spam", True, factory.simulate_mention_spam),
        ("netsplit", False, factory.simulate_netsplit),
        ("join-wave", True, factory.simulate_join_wave),
        ("chant", False, factory.simulate_chant),
        ("repeat", True, factory.simulate_repeat),
    )
    for incident_number, (kind, harmful, make_process) in enumerate(cycle(kinds), 1):
        yield simulation.rng.uniform(0.8, 1.2) * HOUR_S / incidents_per_hour
        simulation.start_process(
            make_process(
                GroundTruth(incident=kind, incident_number=incident_number, harmful=harmful)
            )
        )


class _ChatIncidentFactory:
    """Creates the process of each incident kind. `truth` labels all events of an incident."""

    def __init__(self, simulation: Simulation, rooms: list[ChatRoom]) -> None:
        self._simulation = simulation
        self._rng = simulation.rng
        self._rooms = rooms

    def simulate_flood(self, truth: GroundTruth) -> Process:
        """Return a process in which a new account posts 25 to 40 distinct lines rapidly."""
        rng = self._rng
        lines = [
            f"{rng.choose_item(_FLOOD_TEXTS)} {generate_letters(rng, rng.randint(3, 12))}"
            for _ in range(rng.randint(25, 40))
        ]
        return self._simulate_attacker(self._choose_busy_room(), lines, 0.6, truth)

    def simulate_repeat(self, truth: GroundTruth) -> Process:
        """Return a process in which a new account posts one spam text 6 to 10 times."""
        lines = [generate_spam_text(self._rng)] * self._rng.randint(6, 10)
        return self._simulate_attacker(self._choose_busy_room(), lines, 2, truth)

    def simulate_mention_spam(self, truth: GroundTruth) -> Process:
        """Return a process in which a new account mentions up to 15 members in each of 3 posts."""
        room = self._choose_busy_room()
        names = [member.username for member in room.members]
        lines = [
            " ".join([*self._rng.sample(names, min(len(names), 15)), "look at this"])
            for _ in range(3)
        ]
        return self._simulate_attacker(room, lines, 5, truth)

    def simulate_fast_wave(self, truth: GroundTruth) -> Process:
        return self._simulate_wave(5, truth)

    def simulate_slow_wave(self, truth: GroundTruth) -> Process:
        return self._simulate_wave(12 * MINUTE_S, truth)

    def simulate_join_wave(self, truth: GroundTruth) -> Process:
        """Emit 40 to 70 joins of new accounts in one room, then their leaves."""
        room = self._choose_busy_room()
        users = [generate_spam_username(self._rng) for _ in range(self._rng.randint(40, 70))]
        for user in users:
            self._simulation.emit_event(room.name, user, truth, kind="join")
            yield self._rng.sample_delay(0.5)
        for user in users:
            yield self._rng.sample_delay(10)
            self._simulation.emit_event(room.name, user, truth, kind="leave")

    def simulate_paste(self, truth: GroundTruth) -> Process:
        """Emit a program log that the most active member of a room pastes by accident."""
        room, rng = self._choose_busy_room(), self._rng
        member = max(room.members, key=lambda member: member.post_count, default=None)
        for line_index in range(rng.randint(10, 16)):
            if member is None or member not in room.members:
                return
            level, message = rng.choose_item(_LOG_LEVELS), rng.choose_item(_LOG_LINES)
            text = f"[{line_index * 17:04}] {level} {message} part"
            self._emit_post(
                room, member.username, f"{text}-{line_index}.dat", truth.with_group(member.group)
            )
            yield rng.uniform(0.1, 0.5)

    def simulate_commit_bot(self, truth: GroundTruth) -> Process:
        """Emit push notifications from a bot without a `bot` attribute, each under a new nick."""
        room, rng = self._rooms[-1], self._rng
        for _ in range(rng.randint(4, 6)):
            user = f"commits{rng.randrange(100, 1000)}"
            self._simulation.emit_event(room.name, user, truth, kind="join")
            yield 1
            link = f"https://git.example/wiki/{rng.getrandbits(28):07x}"
            self._emit_post(room, user, f"[wiki] 1 new commit was pushed to main: {link}", truth)
            page = rng.choose_item(room.topics).name
            self._emit_post(
                room, user, f"wiki/main: {rng.choose_item(_COMMIT_SUBJECTS)} the {page} page", truth
            )
            yield 1
            self._simulation.emit_event(room.name, user, truth, kind="leave")
            yield rng.sample_delay(10 * MINUTE_S)

    def simulate_netsplit(self, truth: GroundTruth) -> Process:
        """Disconnect half of the groups from every room at once, and rejoin them within minutes."""
        memberships = [
            (room, member)
            for room in self._rooms
            for member in room.members
            if member.group is not None and member.group % 2 == 0
        ]
        for room, member in memberships:
            leave_room(
                self._simulation,
                room,
                member,
                truth.with_group(member.group),
                "hub.example leaf.example",
            )
        yield self._rng.uniform(MINUTE_S, 3 * MINUTE_S)
        for room, member in memberships:
            if member not in room.members:
                join_room(self._simulation, room, member, truth.with_group(member.group))
            yield self._rng.sample_delay(5 / len(memberships))

    def simulate_chant(self, truth: GroundTruth) -> Process:
        """Emit the same short text from 8 to 14 of a room's most active members."""
        room = self._choose_busy_room()
        text = self._rng.choose_item(_CHANT_TEXTS)
        regulars = sorted(room.members, key=lambda member: -member.post_count)
        for member in regulars[: self._rng.randint(8, 14)]:
            if member in room.members:
                self._emit_post(room, member.username, text, truth.with_group(member.group))
            yield self._rng.sample_delay(2)

    def _simulate_wave(self, mean_gap_s: float, truth: GroundTruth) -> Process:
        """Emit one spam text from 8 to 14 new accounts in random rooms, `mean_gap_s` apart."""
        text = generate_spam_text(self._rng)
        for _ in range(self._rng.randint(8, 14)):
            lines = [obfuscate_spam_text(text, self._rng)]
            self._simulation.start_process(
                self._simulate_attacker(self._rng.choose_item(self._rooms), lines, 1, truth)
            )
            yield mean_gap_s * self._rng.uniform(0.5, 1.5)

    def _simulate_attacker(
        self, room: ChatRoom, lines: list[str], mean_gap_s: float, truth: GroundTruth
    ) -> Process:
        """Emit a new account's join to `room`, its `lines`, and its ban some minutes later."""
        user = generate_spam_username(self._rng)
        self._simulation.emit_event(room.name, user, truth, kind="join")
        yield self._rng.uniform(1, 5)
        for line in lines:
            self._emit_post(room, user, line, truth)
            yield mean_gap_s * self._rng.uniform(0.5, 1.5)
        yield self._rng.uniform(2 * MINUTE_S, 10 * MINUTE_S)
        self._simulation.emit_event(room.name, user, truth, kind="ban")

    def _choose_busy_room(self) -> ChatRoom:
        """Return the room with more members out of two random rooms."""
        pair = self._rng.choose_item(self._rooms), self._rng.choose_item(self._rooms)
        return max(pair, key=lambda room: len(room.members))

    def _emit_post(self, room: ChatRoom, user: str, text: str, truth: GroundTruth) -> None:
        """Emit `text` by `user` in `room` as the first post of a new conversation."""
        self._simulation.emit_event(
            room.name, user, truth.with_conversation(self._simulation.next_id), text=text
        )
