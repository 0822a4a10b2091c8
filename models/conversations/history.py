"""The id, author and conversation of a room's posts, retained far beyond the window."""

from typing import NamedTuple

from models.batch import Batch
from models.core.lru import put_newest
from models.core.state import StoredState

MAX_THREADS = 20_000


class PostSummary(StoredState, array_like=True, gc=False):
    """One post of the history."""

    id: str
    user: str | None  # None if unknown or forgotten
    conversation: str


class PlatformLinks(NamedTuple):
    """A post's reply link and thread, with the history indices of the posts that they refer to."""

    reply_to: str | None
    parent_index: int | None
    thread: str | None
    root_index: int | None  # a thread that is rooted at an ordinary post has that post's id


class PostHistory(StoredState, dict=True):
    """The latest posts, as columns. A post is added to `conversations` only once it is linked."""

    ids: list[str] = []
    users: list[str | None] = []
    conversations: list[str] = []
    threads: dict[str, PostSummary] = {}  # the latest post of each thread

    def __post_init__(self) -> None:
        # Built lazily, since rooms without reply links or threads never need it.
        self._index_by_id: dict[str, int] = {}
        self._indexed_count = 0

    def evict_if_full(self, max_posts: int) -> None:
        """Drop the oldest quarter of the posts if there are `max_posts` of them."""
        if len(self.ids) == max_posts:
            for column in (self.ids, self.users, self.conversations):
                del column[: max_posts // 4]
            self._index_by_id, self._indexed_count = {}, 0

    def find_index(self, post_id: str | None) -> int | None:
        """Return the index of the latest post with `post_id`, or None if there is none."""
        if not post_id:
            return None
        for index in range(self._indexed_count, len(self.ids)):
            self._index_by_id[self.ids[index]] = index
        self._indexed_count = len(self.ids)
        return self._index_by_id.get(post_id)

    def record_links(
        self,
        batch: Batch,
        rows: list[int],
        parent_distances: list[int],
        platform_links: dict[int, PlatformLinks],
    ) -> None:
        """Assign each unlinked post its conversation, and write its link into `batch`.

        `rows` and `parent_distances` have one element per unlinked post. `platform_links` is keyed
        by row, and takes precedence over the inferred distance.
        """
        ids, users, conversations = self.ids, self.users, self.conversations
        parents, parent_users = batch.parents, batch.parent_users
        batch_conversations = batch.conversations
        indices = range(len(conversations), len(ids))
        for index, row, distance in zip(indices, rows, parent_distances, strict=True):
            if row in platform_links:
                inferred_index = index - distance if 0 < distance <= index else None
                parent, conversation = self._resolve_platform_links(
                    index, platform_links[row], inferred_index
                )
                if parent:
                    parents[row], parent_users[row] = parent.id, parent.user
            elif 0 < distance <= index:
                parent_index = index - distance
                parents[row], parent_users[row] = ids[parent_index], users[parent_index]
                conversation = conversations[parent_index]
            else:
                conversation = ids[index]
            batch_conversations[row] = conversation
            conversations.append(conversation)

    def _resolve_platform_links(
        self, index: int, links: PlatformLinks, inferred_index: int | None
    ) -> tuple[PostSummary | None, str]:
        """Return the parent and the conversation of the post at `index`, and update `threads`.

        The parent is the reply target in `links`, or else the post at `inferred_index`, or else the
        latest post of the thread.
        """
        post_id, parent = self.ids[index], self._get_summary(inferred_index)
        if links.reply_to:
            # An unknown parent is treated as the first post of its conversation.
            parent = self._get_summary(links.parent_index) or PostSummary(
                links.reply_to, None, links.reply_to
            )
        if not links.thread:
            return parent, parent.conversation if parent else post_id
        latest = self.threads.get(links.thread) or self._get_summary(links.root_index)
        post = PostSummary(post_id, self.users[index], latest.conversation if latest else post_id)
        put_newest(self.threads, links.thread, post, MAX_THREADS)
        return parent or latest, post.conversation

    def _get_summary(self, index: int | None) -> PostSummary | None:
        if index is None:
            return None
        return PostSummary(self.ids[index], self.users[index], self.conversations[index])

    def forget_user(self, user: str) -> None:
        """Erase `user` as an author. Their posts keep their ids and indices, so links resolve."""
        self.users = [None if author == user else author for author in self.users]
        for post in self.threads.values():
            if post.user == user:
                post.user = None
