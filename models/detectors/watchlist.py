"""`watch`: a post contains a watched term, or a watched user posts or has a new contact."""

import re
from collections.abc import Collection
from functools import lru_cache

import numpy as np

from models.batch import EDIT, POST
from models.core.events import Event
from models.core.lru import put_newest
from models.detectors.detector import Detector
from models.detectors.incidents import Incident, IncidentKey
from models.detectors.post_context import BatchContext, PostContext
from models.detectors.settings import WatchSettings
from models.features.skeleton import to_skeleton
from models.text.characters import HAN, TABLE_SIZE, get_character_tables

IDLE_TIMEOUT_S = 1_800
MAX_PAIRS = 10_000

_MAX_EVIDENCE_CONVERSATIONS = 20


class WatchlistDetector(Detector):
    """Matches posts against the watched terms and users of their room."""

    # The (watched user, contact) pairs seen so far, as a set in LRU order.
    pairs: dict[tuple[str, str], None] = {}

    def select_rows(self, scan: BatchContext) -> Collection[int]:
        """Return the posts and edits that have a watched term, author or contact."""
        batch, watchlists = scan.batch, [settings.watch for settings in scan.room_settings]
        is_watched_room = [bool(watchlist.terms or watchlist.users) for watchlist in watchlists]
        if not any(is_watched_room):
            return ()
        has_text = (batch.kinds == POST) | (batch.kinds == EDIT)
        rows = np.flatnonzero(has_text & np.array(is_watched_room)[batch.rooms])
        return {
            row
            for row, room in zip(rows.tolist(), batch.rooms[rows].tolist(), strict=True)
            if _matches_watchlist(batch.events[row], batch.parent_users[row], watchlists[room])
        }

    def check_event(self, post: PostContext) -> None:
        """Report the watched terms and users in `post`."""
        event, watchlist = post.event, post.settings.watch
        if not post.is_exempt:
            for term in _find_terms(event, watchlist.terms):
                incident = _report_match(("term", event.room, term), post)
                _explain_match(incident, post, f"The watched term “{term}” came up", term=term)
        if watchlist.users and event.kind == "post":
            self._check_users(post)

    def forget_user(self, user: str) -> None:
        """Remove the pairs that contain `user`."""
        self.pairs = {pair: None for pair in self.pairs if user not in pair}

    def _check_users(self, post: PostContext) -> None:
        """Report `post` if its author is watched, and check its contacts with watched users."""
        event, watched_users = post.event, _casefold_users(post.settings.watch.users)
        is_watched = event.user.casefold() in watched_users
        if is_watched:
            incident = _report_match(("user", event.room, event.user), post)
            _explain_match(incident, post, "A watched user spoke")
        for contact in dict.fromkeys((post.batch.parent_users[post.row], *event.mentions)):
            if contact is None or contact == event.user:
                continue
            if is_watched:
                self._check_pair((event.user, contact), post)
            if contact.casefold() in watched_users:
                self._check_pair((contact, event.user), post)

    def _check_pair(self, pair: tuple[str, str], post: PostContext) -> None:
        """Record `pair`, a watched user and a contact, and report it if it is new."""
        is_new = pair not in self.pairs
        put_newest(self.pairs, pair, None, MAX_PAIRS)
        if is_new:
            incident = _report_match(("contact", pair[0]), post)
            incident.add_user(pair[0])
            incident.add_user(pair[1])
            contact_count = len(incident.users) - 1
            contact_phrase = "someone new" if contact_count == 1 else f"{contact_count} new people"
            _explain_match(incident, post, f"A watched user talked with {contact_phrase}")


def _report_match(key: IncidentKey, post: PostContext) -> Incident:
    """Add `post` to the `watch` incident for `key`, and return the incident."""
    return post.incidents.report_event(("watch", *key), post.event, "info", IDLE_TIMEOUT_S)


def _explain_match(incident: Incident, post: PostContext, summary: str, **evidence: str) -> None:
    """Count `post` and its conversation in the evidence of `incident`, and set `summary`."""
    post_count = incident.evidence.get("observed", 0) + 1
    conversations = incident.evidence.get("conversations", [])
    conversation = post.batch.conversations[post.row]
    location = {"room": post.event.room, "conversation": conversation}
    if conversation and location not in conversations:
        conversations = [*conversations, location][-_MAX_EVIDENCE_CONVERSATIONS:]
    incident.set_explanation(
        f"{summary}, in {post_count:,} posts." if post_count > 1 else f"{summary}.",
        observed=post_count,
        conversations=conversations,
        **evidence,
    )


def _matches_watchlist(event: Event, parent_user: str | None, watchlist: WatchSettings) -> bool:
    """Return whether `event`, a reply to `parent_user`, has a term or a user of `watchlist`."""
    users = event.user, parent_user or "", *event.mentions
    has_watched_user = not _casefold_users(watchlist.users).isdisjoint(map(str.casefold, users))
    return has_watched_user or bool(_find_terms(event, watchlist.terms))


def _find_terms(event: Event, terms: tuple[str, ...]) -> list[str]:
    """Return the `terms` that occur in the skeleton of the text and links of `event`."""
    if not (terms and event.text):
        return []
    any_term, patterns = _compile_terms(terms)
    text_skeleton = to_skeleton(" ".join((event.text, *event.links)))
    if not any_term.search(text_skeleton):
        return []
    return [term for term, pattern in patterns.items() if pattern.search(text_skeleton)]


@lru_cache(maxsize=256)
def _compile_terms(terms: tuple[str, ...]) -> tuple[re.Pattern[str], dict[str, re.Pattern[str]]]:
    """Return one regex that matches any of `terms`, and a regex for each term."""
    sources = {term: _build_term_regex(to_skeleton(term).strip()) for term in terms}
    any_term = re.compile("|".join(sources.values()))
    return any_term, {term: re.compile(source) for term, source in sources.items()}


def _build_term_regex(term: str) -> str:
    """Return a regex for `term` as whole words with any spacing. `*` matches word characters."""
    body = r"\s+".join(re.escape(word).replace(r"\*", r"\w*") for word in term.split())
    return (
        _get_boundary_regex(term[:1]) + body + _get_boundary_regex(term[-1:]) if body else r"(?!)"
    )


def _get_boundary_regex(character: str) -> str:
    """Return a word-boundary assertion if `character` is alphanumeric in a script with spaces."""
    has_word_boundary = (
        character.isalnum() and get_character_tables().classes[ord(character) % TABLE_SIZE] < HAN
    )
    return r"\b" if has_word_boundary else ""


@lru_cache(maxsize=256)
def _casefold_users(users: tuple[str, ...]) -> frozenset[str]:
    return frozenset(user.casefold() for user in users)
