"""The options of one benchmark run, and the inputs that its parts share."""

import math
import tempfile
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from types import ModuleType

from msgspec.structs import replace

from benchmarks.logs import read_events
from models.core.events import Event, encode_events
from simulator import chat, forum


@dataclass
class BenchmarkContext:
    logs: list[Path]
    # Shared by all parts, and deleted at the end of the run.
    scratch_directory: Path
    run_count: int
    scale: float
    # The `hubbub` executable of the installation to compare with.
    release_executable: Path | None = None

    def scale_size(self, full_size: int) -> int:
        """Return `full_size` multiplied by `scale`, rounded up."""
        return math.ceil(full_size * self.scale)

    def create_directory(self) -> Path:
        """Create an empty directory in `scratch_directory`."""
        return Path(tempfile.mkdtemp(dir=self.scratch_directory))

    def get_all_logs(self) -> list[Path]:
        """Return `logs` and the simulated edge cases. Tables label each log by its file name."""
        tiny_log = self._get_simulated_log("100 posts", chat, [chat.ChatParameters(posts=100)])
        return [
            *self.logs,
            tiny_log,
            self.get_sparse_forum_log(),
            self.get_large_room_log(),
            self.get_many_communities_log(),
        ]

    def get_sparse_forum_log(self) -> Path:
        parameters = forum.ForumParameters(posts=2_000, days=1_000, incidents=8)
        return self._get_simulated_log("A quiet forum", forum, [parameters])

    def get_large_room_log(self) -> Path:
        user_count = self.scale_size(10_000)
        parameters = chat.ChatParameters(posts=20 * user_count, users=user_count, rooms=1)
        return self._get_simulated_log(f"One room of {user_count:,} users", chat, [parameters])

    def load_real_posts(self, post_count: int) -> list[Event]:
        """Return `post_count` posts from `logs[0]`, all assigned to one community.

        A log with fewer posts is repeated, with new ids and later timestamps.
        """
        posts = [event for event in read_distinct_events(self.logs[0]) if event.kind == "post"]
        time_span = max(post.ts for post in posts) - min(post.ts for post in posts)
        repeated_posts = (
            replace(
                post,
                community="benchmark",
                ts=post.ts + cycle * time_span,
                id=f"{cycle}.{post.community}.{post.id}",
                reply_to=post.reply_to and f"{cycle}.{post.community}.{post.reply_to}",
            )
            for cycle in count()
            for post in posts
        )
        return list(islice(repeated_posts, post_count))

    def get_many_communities_log(self) -> Path:
        communities = [
            chat.ChatParameters(seed=seed, community=f"c{seed}", posts=200, users=20)
            for seed in range(self.scale_size(1_000))
        ]
        return self._get_simulated_log(f"{len(communities):,} communities", chat, communities)

    def _get_simulated_log(
        self, file_name: str, simulator: ModuleType, community_parameters: list
    ) -> Path:
        """Return the path of the log `file_name`, generating it with `simulator` on first use.

        Events are sorted by timestamp, so that communities interleave as in a live stream.
        """
        path = self.scratch_directory / file_name
        if not path.exists():
            events = [
                event
                for parameters in community_parameters
                for event, _ in simulator.generate_events(parameters)
            ]
            path.write_bytes(encode_events(sorted(events, key=lambda event: event.ts)))
        return path


def read_distinct_events(log: Path) -> list[Event]:
    """Read `log` without duplicates, which produce no result and would lower the mean cost."""
    events_by_key = {(event.community, event.room, event.id): event for event in read_events(log)}
    return list(events_by_key.values())


def count_posts(events: list[Event]) -> int:
    return sum(event.kind == "post" for event in events)
