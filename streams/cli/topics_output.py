"""Renders the tables of `hubbub topics`."""

from collections.abc import Iterator, Mapping

from models.topics.reports import TopicMixture, TopicReport, TopicSummary
from streams.analyses.maps import TopicMap
from streams.cli.terminal import format_count, print_table, print_text, stdout

_SPARKLINE_LEVELS = "·▁▂▃▄▅▆▇█"
_MAX_WORDS_PER_TOPIC_ROW = 7
_MAX_WORDS_PER_MIXTURE_ROW = 5
_MAX_TOPICS_PER_MIXTURE = 3
_MAX_ROOMS_SHOWN = 8


def print_report(report: TopicReport, row_limit: int) -> None:
    """Print the `row_limit` largest topics of `report`, smaller trending ones, and the rooms."""
    posts = format_count(report.posts, "post")
    if not report.topics:
        stdout.print(f"No topics yet, in {posts}.")
        return
    stdout.print(f"{format_count(len(report.topics), 'topic')} in {posts}.\n")
    _print_topics(report, report.topics[:row_limit], None)
    trending_topics = [
        topic for topic in report.topics[row_limit:] if topic.direction in ("new", "rising")
    ]
    if trending_topics:
        stdout.print()
        _print_topics(report, trending_topics[:row_limit], "Smaller, but new or rising")
    stdout.print()
    _print_mixtures(
        report, report.rooms[:_MAX_ROOMS_SHOWN], "Room", "Now, by each room's latest posts"
    )
    stdout.print("\n--topic ID shows a topic's example posts.", style="dim")


def print_topic(topic: TopicSummary) -> None:
    """Print the words, trend, rooms, tags and example posts of `topic`."""
    print_text(f"Topic {topic.id}: {', '.join(topic.words)}", "bold")
    sparkline = _render_sparkline(topic.trend)
    stdout.print(f"{format_count(topic.posts, 'post')}, {topic.direction}: {sparkline}")
    for heading, post_counts in (("Rooms", topic.rooms), ("Tags", topic.tags)):
        if post_counts:
            entries = (f"{name} ({post_count:,})" for name, post_count in post_counts.items())
            print_text(f"{heading}: {', '.join(entries)}")
    stdout.print()
    rows = ((post.ts, post.room, post.user, post.text) for post in topic.examples)
    print_table(["Time (UTC)", "Room", "User", "Example"], rows)


def print_tags(report: TopicReport, row_limit: int) -> None:
    """Print the topic mixtures of the first `row_limit` tags of `report`."""
    if report.tags:
        _print_mixtures(report, report.tags[:row_limit], "Tag", None)
    else:
        stdout.print("No post with a topic has tags or hashtags.")


def print_map(topic_map: TopicMap) -> None:
    """Print the coordinates and the dominant topic of each point of `topic_map`."""
    rows = (
        (
            point.label,
            point.posts,
            f"{point.x:.2f}",
            f"{point.y:.2f}",
            ", ".join(topic_map.topics[point.topic]),
        )
        for point in topic_map.points
    )
    print_table([topic_map.kind.capitalize(), "Posts>", "x>", "y>", "Leading topic"], rows)


def _print_topics(report: TopicReport, topics: list[TopicSummary], title: str | None) -> None:
    """Print a table of `topics`, without empty columns, or rooms if `report` has only one."""
    has_several_rooms = len(report.rooms) > 1
    columns = {
        "Topic>": [str(topic.id) for topic in topics],
        "Posts>": [f"{topic.posts:,}" for topic in topics],
        "Words": [", ".join(topic.words[:_MAX_WORDS_PER_TOPIC_ROW]) for topic in topics],
        "Trend": [_render_sparkline(topic.trend) for topic in topics],
        "": ["" if topic.direction == "steady" else topic.direction for topic in topics],
        "Tags": [_format_frequent_names(topic.tags, topic.posts) for topic in topics],
        "Rooms": [
            _format_frequent_names(topic.rooms, topic.posts) if has_several_rooms else ""
            for topic in topics
        ],
    }
    non_empty_columns = {header: cells for header, cells in columns.items() if any(cells)}
    print_table(non_empty_columns, zip(*non_empty_columns.values(), strict=True), title)


def _format_frequent_names(post_counts: Mapping[str, int], total_count: int) -> str:
    """Join the first two names in `post_counts` that have at least a tenth of `total_count`."""
    return ", ".join([name for name, count in post_counts.items() if 10 * count >= total_count][:2])


def _print_mixtures(
    report: TopicReport, mixtures: list[TopicMixture], name_header: str, title: str | None
) -> None:
    """Print the largest topics of each of `mixtures`, with their words from `report`."""
    words_by_topic = {
        topic.id: ", ".join(topic.words[:_MAX_WORDS_PER_MIXTURE_ROW]) for topic in report.topics
    }

    def iter_rows(mixture: TopicMixture) -> Iterator[tuple[object, ...]]:
        largest_topics = list(mixture.topics.items())[:_MAX_TOPICS_PER_MIXTURE]
        for rank, (topic_id, share) in enumerate(largest_topics):
            name, post_count = ("", "") if rank else (mixture.name, mixture.posts)
            yield name, post_count, f"{share:.0%}", str(topic_id), words_by_topic[topic_id]

    headers = [name_header, "Posts>", "Share>", "Topic>", "Words"]
    print_table(headers, (row for mixture in mixtures for row in iter_rows(mixture)), title)


def _render_sparkline(counts: list[int]) -> str:
    """Return a bar for each of `counts`, scaled to their maximum and rounded up."""
    max_level = len(_SPARKLINE_LEVELS) - 1
    return "".join(_SPARKLINE_LEVELS[-(-count * max_level // max(counts))] for count in counts)
