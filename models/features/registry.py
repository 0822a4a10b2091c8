"""Records which accounts have posted, and each account's attributes at its first post.

The registry runs even without rules, so that adding one does not make every regular look new.
"""

import zlib
from datetime import UTC, datetime
from types import NoneType

import msgspec
import numpy as np

from models.batch import Batch
from models.core.events import Attribute, Event
from models.core.lru import GenerationalLru, put_newest
from models.core.state import StoredState
from models.features.account_features import ATTRIBUTE_PREFIX

MAX_POSTERS = 100_000
MAX_JOIN_RECORDS = 20_000
MAX_DOMAINS = 20_000
MAX_ATTRIBUTES = 32
MAX_ATTRIBUTE_CHARS = 254

type _Attributes = dict[str, Attribute]


class JoinRecord(StoredState, array_like=True, gc=False):
    """The join of an account that has not posted yet."""

    joined_s: float | None
    name: str | None
    attrs: _Attributes


class FirstPost(StoredState, gc=False):
    """An account's first post, with its join record and email domain statistics."""

    post: Event
    join_record: JoinRecord = msgspec.field(name="before")
    domain: str | None = None
    domain_accounts: int | None = None
    tld_accounts: int | None = None

    def compute_static_features(self) -> _Attributes:
        """Return the features that are constant from the first post on."""
        attrs = dict(self.join_record.attrs)
        email, registered = attrs.pop("email", None), attrs.pop("registered", None)
        name = self.post.name or self.join_record.name
        features: _Attributes = {ATTRIBUTE_PREFIX + key: value for key, value in attrs.items()}
        for feature, text in (("name", self.post.user), ("display_name", name), ("email", email)):
            if text and isinstance(text, str):
                features[f"{feature}_length"] = len(text)
                features[f"{feature}_digits"] = sum(map(str.isdigit, text))
        if name:
            features["display_name_words"] = len(name.split())
        if self.domain:
            features["domain"], features["tld"] = self.domain, _get_tld(self.domain)
            features["domain_accounts"] = self.domain_accounts
            features["tld_accounts"] = self.tld_accounts
        start_s = _parse_registration_time(registered)
        start_s = self.join_record.joined_s if start_s is None else start_s
        if start_s is not None:
            features["first_post_delay_s"] = max(0, round(self.post.ts.timestamp() - start_s))
        return features


class AccountRegistry(StoredState):
    """The accounts of a community that have posted or joined."""

    # Used as a set.
    posters: GenerationalLru[None] = msgspec.field(default_factory=GenerationalLru)
    join_records: dict[str, JoinRecord] = msgspec.field(default_factory=dict, name="lurkers")
    # Keyed by CRC-32, since a personal domain would identify a user who has been erased.
    accounts_by_domain: dict[int, int] = {}
    accounts_by_tld: dict[int, int] = {}

    def record_batch(self, batch: Batch) -> dict[int, FirstPost]:
        """Record the posts, joins and renames in `batch`, and return its first posts by row."""
        posters, active_posters, first_posts = self.posters, self.posters.active, {}
        for row in self._select_rows(batch):
            event = batch.events[row]
            if event.kind == "post":
                if event.user not in active_posters:
                    if event.user not in posters:
                        first_posts[row] = self._record_first_post(event)
                    posters.get_or_create(event.user, NoneType)
            elif event.kind == "join" and event.user not in posters:
                self._record_join(event)
            elif event.kind == "rename" and event.target:
                self._record_rename(event.user, event.target)
        return first_posts

    def enforce_limits(self) -> None:
        """Evict the least recently active posters if there are more than `MAX_POSTERS`."""
        self.posters.enforce_limits(MAX_POSTERS)

    def forget_user(self, user: str) -> None:
        """Remove `user` from the posters and the join records."""
        self.posters.pop(user)
        self.join_records.pop(user, None)

    def _select_rows(self, batch: Batch) -> list[int]:
        """Return the rows of `batch` that can change the registry, in order."""
        rows = [row for row in batch.metadata_rows if batch.events[row].kind != "post"]
        active_posters = self.posters.active
        users = [index for index, user in enumerate(batch.user_names) if user not in active_posters]
        if users:
            # The last assignment to an index wins, which is that of the user's first post.
            first_rows, post_rows = np.full(len(batch.user_names), -1), batch.post_rows[::-1]
            first_rows[batch.users[post_rows]] = post_rows
            rows += [row for row in first_rows[users].tolist() if row >= 0]
        return sorted(rows)

    def _record_join(self, event: Event) -> None:
        """Store a join record for `event`, unless its user already has one."""
        if event.user not in self.join_records:
            join_record = JoinRecord(
                event.ts.timestamp(), event.name, _sanitize_attributes(event.attrs or {})
            )
            put_newest(self.join_records, event.user, join_record, MAX_JOIN_RECORDS)

    def _record_rename(self, old_user: str, new_user: str) -> None:
        """Transfer the state of `old_user` to `new_user`, so that a rename is not a new account."""
        if old_user in self.posters:
            self.posters.get_or_create(new_user, NoneType)
        elif old_user in self.join_records:
            self.join_records[new_user] = self.join_records.pop(old_user)

    def _record_first_post(self, post: Event) -> FirstPost:
        """Consume the join record of the author of `post`, and count its email domain."""
        join_record = self.join_records.pop(post.user, None) or JoinRecord(None, None, {})
        if post.attrs:
            join_record.attrs = _sanitize_attributes(join_record.attrs | post.attrs)
        email = join_record.attrs.get("email")
        if not isinstance(email, str) or "@" not in email:
            return FirstPost(post, join_record)
        domain = email.rpartition("@")[2].strip().lower()
        domain_accounts = _increment_domain_count(self.accounts_by_domain, domain)
        tld_accounts = _increment_domain_count(self.accounts_by_tld, _get_tld(domain))
        return FirstPost(post, join_record, domain, domain_accounts, tld_accounts)


def _sanitize_attributes(attrs: _Attributes) -> _Attributes:
    """Return `attrs`, which are untrusted, limited in count and length and without None values.

    An integer too large for a float to represent is treated as an id and becomes a string.
    """
    sanitized: _Attributes = {}
    for key, value in attrs.items():
        if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 2**53):
            value = str(value)[:MAX_ATTRIBUTE_CHARS]
        if value is not None and len(sanitized) < MAX_ATTRIBUTES:
            sanitized[key[:MAX_ATTRIBUTE_CHARS]] = value
    return sanitized


def _increment_domain_count(counts: dict[int, int], domain: str) -> int:
    """Increment the entry for `domain` in `counts`, and return the new count."""
    key = zlib.crc32(domain.encode())
    put_newest(counts, key, counts.get(key, 0) + 1, MAX_DOMAINS)
    return counts[key]


def _get_tld(domain: str) -> str:
    return domain.rpartition(".")[2]


def _parse_registration_time(registered: Attribute) -> float | None:
    """Return `registered` as Unix time, or None if it is neither a valid `ts` nor a date."""
    try:
        if isinstance(registered, str) and "-" in registered:
            registered_at = datetime.fromisoformat(registered)
        else:
            registered_at = msgspec.convert(registered, datetime, strict=False)
    except ValueError, msgspec.ValidationError:
        return None
    return registered_at.replace(tzinfo=registered_at.tzinfo or UTC).timestamp()
