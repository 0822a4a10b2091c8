"""`hubbub simulate`: generates synthetic events, and optionally their ground truth."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Annotated, Any

import msgspec
import typer

from simulator import chat, forum, paper
from simulator.chat import ChatParameters
from simulator.forum import ForumParameters
from simulator.ground_truth import LabeledEvent
from simulator.paper import GapDistribution, PaperParameters
from simulator.parameters import InvalidParameterError, SimulationParameters
from streams.cli import options
from streams.cli.options import CommandFunction, add_option_group
from streams.cli.terminal import format_count, print_events, sanitize_text, stderr
from streams.core.errors import UserError
lazy from streams.app.replay import feed_events, publish_events
lazy from streams.app.settings import load_settings

simulate_commands = typer.Typer(
    help="Make up events, with the truth about them.", no_args_is_help=True
)

_UserCount = Annotated[int, typer.Option("--users", help="How many regular users.")]
_GroupCount = Annotated[int, typer.Option("--groups", help="How many groups they belong to.")]
_RoomCount = Annotated[int, typer.Option("--rooms", help="How many rooms.")]
_TopicCount = Annotated[int, typer.Option("--topics", help="How many subjects are talked about.")]


@dataclass(frozen=True)
class _CommonOptions:
    """The options that every simulator has."""

    seed: Annotated[int, typer.Option("--seed", help="The same seed gives the same events.")] = (
        SimulationParameters.seed
    )
    community: Annotated[
        str, typer.Option("--community", metavar="NAME", help="The community's name.")
    ] = SimulationParameters.community
    start_time: Annotated[
        str | None,
        typer.Option(
            "--start",
            metavar="TIME",
            help="When the log begins, in RFC 3339. By default a fixed date, or now with --speed.",
        ),
    ] = None
    truth_path: Annotated[
        Path | None,
        typer.Option(
            "--truth", metavar="FILE", help="Write the truth here, a line for each event."
        ),
    ] = None
    speed: options.Speed = None
    kafka_address: options.KafkaAddress = None
    settings_path: options.SettingsPath = None

    def build_parameters[ParametersT: SimulationParameters](
        self, parameters_class: Callable[..., ParametersT], **fields: Any
    ) -> ParametersT:
        """Construct `parameters_class` from these options and `fields`.

        An invalid value raises `UserError` with the option's name, derived from the field's.
        """
        start = self._parse_start_time()
        try:
            return parameters_class(seed=self.seed, community=self.community, start=start, **fields)
        except InvalidParameterError as error:
            option = "--" + error.name.removesuffix("_s").replace("_", "-")
            raise UserError(f"{option} {error.reason}.") from None

    def write_events(self, labeled_events: Iterable[LabeledEvent]) -> None:
        """Write `labeled_events` to Kafka or standard output, and their labels to `truth_path`."""
        settings = load_settings(self.settings_path)
        with ExitStack() as stack:
            if self.truth_path:
                truth_file = stack.enter_context(self.truth_path.open("wb"))
                labeled_events = _record_ground_truth(labeled_events, truth_file)
            events = (event for event, _ in labeled_events)
            if not self.kafka_address:
                feed_events(events, self.speed, print_events)
                return
            event_count = publish_events(events, self.speed, self.kafka_address, settings)
        message = f"Sent {format_count(event_count, 'event')} to {self.kafka_address}."
        stderr.print(sanitize_text(message))

    def _parse_start_time(self) -> datetime:
        if self.start_time is None:
            return datetime.now(UTC) if self.speed else SimulationParameters.start
        try:
            return datetime.fromisoformat(self.start_time)
        except ValueError:
            raise UserError(
                f"--start takes a time like 2026-01-05T17:00Z, not {self.start_time!r}."
            ) from None


def _register_subcommand(name: str) -> Callable[[CommandFunction], CommandFunction]:
    """Return a decorator that adds subcommand `name`, whose first argument is `_CommonOptions`."""
    return lambda command: simulate_commands.command(name)(
        add_option_group(_CommonOptions, command)
    )


@_register_subcommand("paper")
def simulate_paper(
    common_options: _CommonOptions,
    post_count: Annotated[
        int | None,
        typer.Option(
            "--posts", help=f"How many posts. Without --duration, {PaperParameters.posts}."
        ),
    ] = None,
    duration_s: Annotated[
        int | None, typer.Option("--duration", help="Simulation time, in seconds.")
    ] = None,
    region_count: Annotated[
        int,
        typer.Option(
            "--regions", help="Users arrive in the first region of time and leave in the last."
        ),
    ] = PaperParameters.regions,
    user_count: _UserCount = PaperParameters.users,
    group_count: Annotated[
        int, typer.Option("--groups", help="How many subtopics.")
    ] = PaperParameters.groups,
    skew: Annotated[
        float, typer.Option("--skew", help="A user picks the i-th subtopic with weight 1 / i^SKEW.")
    ] = PaperParameters.skew,
    min_gap_s: Annotated[
        int, typer.Option("--min-gap", help="A gap in a subtopic is these seconds, plus a draw.")
    ] = PaperParameters.min_gap_s,
    gap_distribution: Annotated[
        GapDistribution, typer.Option("--gap-distribution", help="The draw's distribution.")
    ] = PaperParameters.gap_distribution,
    gap_mean_s: Annotated[
        float, typer.Option("--gap-mean", help="The draw's mean, in seconds.")
    ] = PaperParameters.gap_mean_s,
    gap_deviation_s: Annotated[
        float,
        typer.Option(
            "--gap-deviation", help="A uniform or normal draw's standard deviation, in seconds."
        ),
    ] = PaperParameters.gap_deviation_s,
    history_length: Annotated[
        int,
        typer.Option(
            "--history", help="The step size K: so many recent speakers are less likely to post."
        ),
    ] = PaperParameters.history,
) -> None:
    """The chat room of Çamtepe et al.: groups that take turns, and no text."""
    parameters = common_options.build_parameters(
        PaperParameters,
        posts=PaperParameters.posts if post_count is None and duration_s is None else post_count,
        duration_s=duration_s,
        regions=region_count,
        users=user_count,
        groups=group_count,
        skew=skew,
        min_gap_s=min_gap_s,
        gap_distribution=gap_distribution,
        gap_mean_s=gap_mean_s,
        gap_deviation_s=gap_deviation_s,
        history=history_length,
    )
    common_options.write_events(paper.generate_events(parameters))


@_register_subcommand("chat")
def simulate_chat(
    common_options: _CommonOptions,
    post_count: Annotated[
        int | None,
        typer.Option(
            "--posts",
            help=f"How many posts. By default {ChatParameters.posts}; endless with --speed.",
        ),
    ] = None,
    user_count: _UserCount = ChatParameters.users,
    group_count: _GroupCount = ChatParameters.groups,
    room_count: _RoomCount = ChatParameters.rooms,
    topic_count: _TopicCount = ChatParameters.topics,
    late_topic_after: Annotated[
        int | None,
        typer.Option("--late-topic-after", help="One more subject comes up after this many posts."),
    ] = None,
    addressing_rate: Annotated[
        float, typer.Option("--addressing", help="The share of replies that name whom they answer.")
    ] = ChatParameters.addressing,
    incidents_per_hour: Annotated[
        float,
        typer.Option(
            "--incidents-per-hour", help="Attacks and harmless look-alikes. 0 plants none."
        ),
    ] = ChatParameters.incidents_per_hour,
) -> None:
    """A chat community: rooms, overlapping conversations, joins and leaves, and incidents."""
    if post_count is None and not common_options.speed:
        post_count = ChatParameters.posts
    parameters = common_options.build_parameters(
        ChatParameters,
        posts=post_count,
        users=user_count,
        groups=group_count,
        rooms=room_count,
        topics=topic_count,
        late_topic_after=late_topic_after,
        addressing=addressing_rate,
        incidents_per_hour=incidents_per_hour,
    )
    common_options.write_events(chat.generate_events(parameters))


@_register_subcommand("forum")
def simulate_forum(
    common_options: _CommonOptions,
    post_count: Annotated[
        int, typer.Option("--posts", help="How many posts.")
    ] = ForumParameters.posts,
    user_count: _UserCount = ForumParameters.users,
    group_count: _GroupCount = ForumParameters.groups,
    room_count: _RoomCount = ForumParameters.rooms,
    topic_count: _TopicCount = ForumParameters.topics,
    duration_days: Annotated[
        int, typer.Option("--days", help="About how long the posts take.")
    ] = ForumParameters.days,
    in_group_reply_rate: Annotated[
        float,
        typer.Option(
            "--loyalty", help="The share of replies that come from the thread's own group."
        ),
    ] = ForumParameters.loyalty,
    topic_drift: Annotated[
        float,
        typer.Option("--drift", help="The share of each subject's favourite words that changes."),
    ] = ForumParameters.drift,
    incident_count: Annotated[
        int,
        typer.Option(
            "--incidents", help="How many spammers, waves and harmless look-alikes to plant."
        ),
    ] = ForumParameters.incidents,
) -> None:
    """A forum: boards, threads, tags, topics that drift, and interest groups."""
    parameters = common_options.build_parameters(
        ForumParameters,
        posts=post_count,
        users=user_count,
        groups=group_count,
        rooms=room_count,
        topics=topic_count,
        days=duration_days,
        loyalty=in_group_reply_rate,
        drift=topic_drift,
        incidents=incident_count,
    )
    common_options.write_events(forum.generate_events(parameters))


def _record_ground_truth(
    labeled_events: Iterable[LabeledEvent], file: IO[bytes]
) -> Iterator[LabeledEvent]:
    """Yield `labeled_events` unchanged, writing the ground truth of each to `file` as JSON."""
    for labeled_event in labeled_events:
        event, truth = labeled_event
        event_fields = {"room": event.room, "id": event.id, "user": event.user, "kind": event.kind}
        file.write(msgspec.json.encode(event_fields | msgspec.to_builtins(truth)) + b"\n")
        yield labeled_event
