"""The client side of one IRC connection, as a state machine with no socket and no clock.

It registers, authenticates, joins its rooms at a limited rate and answers pings. It never posts.
"""

import base64
from collections.abc import Callable
from datetime import datetime

from ircstates.server import Server
from irctokens.line import Line, build

from models.core.events import Event, InvalidEventError
from streams.readers.irc.messages import IrcTranslator
from streams.readers.irc.twitch import TwitchTranslator
from streams.sources.irc.endpoint import IrcEndpoint

# Twitch allows 20 joins in 10 s, and other servers are about as strict.
JOIN_INTERVAL_S = 0.6
REJOIN_DELAY_S = 60.0
_JOIN_TIMEOUT_S = 10.0
_JOIN_TIMED_OUT = "the join timed out"

_IRC_CAPABILITIES = ("server-time", "message-tags", "batch", "account-tag", "multi-prefix")
# Without `membership`, whose joins arrive late and in batches that would look like join waves.
_TWITCH_CAPABILITIES = "twitch.tv/tags twitch.tv/commands"
_SASL_CHUNK_CHARS = 400
_MAX_NICK_RETRIES = 9

# Passed to `ircstates`. Room membership is left to the message parser, whose memory is bounded.
_SERVER_STATE_COMMANDS = frozenset({"001", "005", "CAP"})
# These commands yield events only in rooms that other lines have named.
_ROOMLESS_COMMANDS = frozenset({"BATCH", "NICK", "QUIT"})
_NICK_IN_USE_REPLIES = ("433", "436", "437")
_SASL_FAILURE_REPLIES = ("902", "904", "905", "906")
_FATAL_ERROR_REPLIES = ("ERROR", "432", "464", "465")
_JOIN_ERROR_REPLIES = ("403", "405", "470", "471", "473", "474", "475", "476", "477", "489")


class SessionEndedError(Exception):
    """The connection is unusable, for the reason in the message."""


class IrcSession:
    """Turns received lines into events. The caller sends and clears `outgoing_lines`."""

    def __init__(self, endpoint: IrcEndpoint, idle_timeout_s: float, now_s: float) -> None:
        self._endpoint = endpoint
        self._idle_timeout_s = idle_timeout_s
        self._server_state = Server(endpoint.host)
        self._message_parser = (
            TwitchTranslator(endpoint.community)
            if endpoint.is_twitch
            else IrcTranslator(endpoint.community, self._server_state.casefold)
        )
        self._start_s = self._last_received_s = self._next_join_s = now_s
        self._has_pinged = False
        self._nick_retry_count = 0
        self._is_authenticated = False
        self._folded_rooms = self._fold_rooms()
        self._joined_rooms: set[str] = set()
        self._join_attempt_times_s: dict[str, float] = {}
        self._join_errors: dict[str, str] = {}
        self._handlers: dict[str, Callable[[Line], None]] = {
            "PING": lambda line: self._queue_line("PONG", *line.params),
            "CAP": self._on_capabilities,
            "AUTHENTICATE": self._on_authenticate,
            "903": self._on_sasl_success,
            "001": self._on_welcome,
            "353": self._normalise_name_prefixes,
            "KICK": self._on_kick,
            "RECONNECT": self._on_reconnect,
            **dict.fromkeys(_NICK_IN_USE_REPLIES, self._on_nick_in_use),
            **dict.fromkeys(_SASL_FAILURE_REPLIES + _FATAL_ERROR_REPLIES, self._on_fatal_error),
            **dict.fromkeys(_JOIN_ERROR_REPLIES, self._on_join_error),
        }
        self.outgoing_lines: list[Line] = []
        self._start_registration()

    @property
    def is_in_all_rooms(self) -> bool:
        """Whether every room of the endpoint is joined."""
        return self._folded_rooms <= self._joined_rooms

    def get_join_error(self, now_s: float) -> str | None:
        """Describe the first room whose join has failed or timed out by `now_s`, if any."""
        for room in map(self._server_state.casefold, self._endpoint.rooms):
            is_timed_out = now_s - self._join_attempt_times_s.get(room, now_s) > _JOIN_TIMEOUT_S
            if room not in self._joined_rooms and (is_timed_out or room in self._join_errors):
                return f"not in {room}: {self._join_errors.get(room, _JOIN_TIMED_OUT)}"
        return None

    def receive_line(self, line: Line, now_s: float, received_at: datetime) -> list[Event]:
        """Handle `line`, and return its events.

        `now_s` is the monotonic time, and `received_at` the timestamp for a line that has none.
        Raise `InvalidEventError` if `line` is malformed, and `SessionEndedError` if it is fatal.
        """
        self._last_received_s, self._has_pinged = now_s, False
        try:
            if line.command in _SERVER_STATE_COMMANDS:
                self._server_state.parse_tokens(line)
                self._folded_rooms = self._fold_rooms()  # 005 may change the case mapping
            if handler := self._handlers.get(line.command):
                handler(line)
            if line.source and self._server_state.is_me(line.hostmask.nickname):
                self._on_own_message(line)
                return []
        except IndexError, ValueError:
            raise InvalidEventError(f"{line.command} is malformed") from None
        return (
            self._message_parser.translate_line(line, received_at)
            if self._is_in_scope(line)
            else []
        )

    def run_timers(self, now_s: float) -> None:
        """Queue the ping or join that is due at `now_s`. Raise `SessionEndedError` on timeout."""
        idle_s = now_s - self._last_received_s
        if idle_s > 2 * self._idle_timeout_s:
            raise SessionEndedError(f"the server has sent nothing for {idle_s:.0f} s")
        if idle_s > self._idle_timeout_s and not self._has_pinged:
            self._has_pinged = True
            self._queue_line("PING", "hubbub")
        if self._server_state.registered:
            self._join_next_room(now_s)
        elif now_s - self._start_s > 2 * self._idle_timeout_s:
            raise SessionEndedError("the server did not complete the registration")

    def _fold_rooms(self) -> set[str]:
        return set(map(self._server_state.casefold, self._endpoint.rooms))

    def _is_in_scope(self, line: Line) -> bool:
        """Return False if `line` is addressed to a user, or to a room that the endpoint omits.

        A forward (470), a forced join or a bouncer puts the connection into such rooms. It stays
        in them, since a PART would also remove the bouncer's owner.
        """
        if line.command in _ROOMLESS_COMMANDS or not line.params:
            return True
        recipient = line.params[-2:][0] if line.command == "353" else line.params[0]
        return self._server_state.casefold(recipient.lstrip("@%+~")) in self._folded_rooms

    def _queue_line(self, command: str, *parameters: str) -> None:
        self.outgoing_lines.append(build(command, list(parameters)))

    def _start_registration(self) -> None:
        endpoint = self._endpoint
        if endpoint.is_twitch:
            self._queue_line("CAP", "REQ", _TWITCH_CAPABILITIES)
        else:
            self._queue_line("CAP", "LS", "302")
        if endpoint.password:
            self._queue_line("PASS", endpoint.password)
        self._queue_line("NICK", endpoint.nick)
        self._queue_line("USER", "hubbub", "0", "*", "hubbub, a monitor that only listens")

    def _on_capabilities(self, line: Line) -> None:
        """Advance capability negotiation by one step, in response to the CAP `line`."""
        if self._server_state.registered:
            return
        subcommand, has_more = line.params[1].upper(), line.params[2] == "*"
        supported_capabilities = (
            (*_IRC_CAPABILITIES, "sasl") if self._endpoint.sasl_credentials else _IRC_CAPABILITIES
        )
        common_capabilities = [
            name for name in supported_capabilities if name in self._server_state.available_caps
        ]
        if subcommand == "LS" and has_more:
            return
        if subcommand == "LS" and common_capabilities:
            self._queue_line("CAP", "REQ", " ".join(common_capabilities))
        elif "sasl" in self._server_state.agreed_caps:
            self._queue_line("AUTHENTICATE", "PLAIN")
        elif not self._endpoint.is_twitch:
            self._queue_line("CAP", "END")

    def _on_authenticate(self, _: Line) -> None:
        if self._endpoint.sasl_credentials:
            encoded_credentials = base64.b64encode(
                "\0".join(("", *self._endpoint.sasl_credentials)).encode()
            ).decode()
            # A last chunk of full length is followed by an empty one.
            for start in range(0, len(encoded_credentials) + 1, _SASL_CHUNK_CHARS):
                self._queue_line(
                    "AUTHENTICATE", encoded_credentials[start : start + _SASL_CHUNK_CHARS] or "+"
                )

    def _on_sasl_success(self, _: Line) -> None:
        self._is_authenticated = True
        self._queue_line("CAP", "END")

    def _on_welcome(self, _: Line) -> None:
        if self._endpoint.sasl_credentials and not self._is_authenticated:
            raise SessionEndedError("the server offers no SASL login")

    def _on_nick_in_use(self, line: Line) -> None:
        if self._server_state.registered:
            return
        self._nick_retry_count += 1
        if self._nick_retry_count > _MAX_NICK_RETRIES:
            self._on_fatal_error(line)
        # Before registration the length limit is unknown, and every server allows nine characters.
        self._queue_line("NICK", f"{self._endpoint.nick[:8]}{self._nick_retry_count}")

    def _on_fatal_error(self, line: Line) -> None:
        raise SessionEndedError(f"the server sent an error: {line.params[-1]}")

    def _on_reconnect(self, _: Line) -> None:
        raise SessionEndedError("the server requested a reconnect")

    def _join_next_room(self, now_s: float) -> None:
        """Queue a JOIN for the first room that is due, at most once per `JOIN_INTERVAL_S`."""
        if now_s < self._next_join_s:
            return
        for room in self._endpoint.rooms:
            folded_room = self._server_state.casefold(room)
            last_attempt_s = self._join_attempt_times_s.get(folded_room)
            is_due = last_attempt_s is None or now_s - last_attempt_s > REJOIN_DELAY_S
            if folded_room not in self._joined_rooms and is_due:
                if last_attempt_s is not None:
                    self._join_errors.setdefault(folded_room, _JOIN_TIMED_OUT)
                self._join_attempt_times_s[folded_room] = now_s
                self._next_join_s = now_s + JOIN_INTERVAL_S
                room_key = self._endpoint.room_keys.get(room.lower())
                self._queue_line("JOIN", room, *filter(None, [room_key]))
                return

    def _on_join_error(self, line: Line) -> None:
        self._mark_room_left(line.params[1], line.params[-1])

    def _on_kick(self, line: Line) -> None:
        if self._server_state.is_me(line.params[1]):
            self._mark_room_left(line.params[0], "kicked")

    def _on_own_message(self, line: Line) -> None:
        """Track the client's own nick and rooms from `line`, which yields no event."""
        if line.command == "NICK":
            self._server_state.parse_tokens(line)
        elif line.command == "JOIN":
            self._joined_rooms.add(self._server_state.casefold(line.params[0]))
        elif line.command == "PART":
            self._mark_room_left(line.params[0], "removed by the server")

    def _mark_room_left(self, room: str, reason: str) -> None:
        """Record `reason` for not being in `room`, and delay the rejoin to avoid a ban."""
        folded_room = self._server_state.casefold(room)
        if folded_room in self._join_attempt_times_s:
            self._joined_rooms.discard(folded_room)
            self._join_errors[folded_room] = reason
            self._join_attempt_times_s[folded_room] = self._last_received_s

    def _normalise_name_prefixes(self, line: Line) -> None:
        """Rewrite the NAMES reply `line`, so that any server-specific prefix above voice is `@`."""
        prefix_table = self._server_state.isupport.prefix
        prefixes = "".join(prefix_table.prefixes)
        names = []
        for name in line.params[-1].split():
            nick = name.lstrip(prefixes)
            is_moderator = name.removesuffix(nick).strip(prefix_table.from_mode("v") or "")
            names.append(f"@{nick}" if is_moderator else nick)
        line.params[-1] = " ".join(names)
