"""Computes the feature columns of a batch, for the detectors, the rules and `describe` alike."""

import msgspec
import numpy as np

from models.batch import Batch
from models.core.arrays import Floats, Ints
from models.core.records import Record, RecordArray, field
from models.core.state import StoredState
from models.features.accounts import AccountTable, hash_name
from models.features.fingerprints import MinHashIndex
from models.features.links import extract_links, normalize_link
from models.kernels.decorators import kernel

MAX_LINKS_PER_POST = 3


class EventFeatures(Record, align=True):
    """A row of `Batch.features`."""

    # The event's position among all events of the community.
    event_number = field(np.int64)
    time_s = field(np.float64)
    # The hashes of the distinct pages among the first `MAX_LINKS_PER_POST` links, and from index
    # `MAX_LINKS_PER_POST` those of their sites. Unused entries are 0.
    link_hashes = field(np.int64, 2 * MAX_LINKS_PER_POST)
    # The slots in `AccountTable` of the event's user, and of the new name in a rename.
    account = field(np.int32)
    renamed_account = field(np.int32)
    kind = field(np.uint8)
    # Whether `Event.name` differs from `Event.user`, which is then an id and not a nick.
    has_display_name = field(np.bool_)
    is_ok_verdict = field(np.bool_)


class FeatureExtractor(StoredState):
    """The state that the features of a community's events depend on.

    An open incident suspends an account's reputation, so the detectors' kernel applies each event
    to `accounts`, in step with the alerts.
    """

    event_count: int = 0
    text_index: MinHashIndex = msgspec.field(default_factory=MinHashIndex)
    accounts: AccountTable = msgspec.field(default_factory=AccountTable)

    def extract_features(self, batch: Batch) -> None:
        """Write `fingerprints`, `links` and `features` of `batch`."""
        batch.fingerprints = self.text_index.add_texts(batch.text)
        batch.links = extract_links(batch)
        batch.features = features = EventFeatures.make_array(len(batch.events))
        slots = self.accounts.allocate_slots(batch.user_names)
        _copy_columns(features, self.event_count, batch.times_s, batch.kinds, batch.users, slots)
        self.event_count += len(features)
        if batch.links:
            link_hashes = list(map(_hash_links, batch.links.values()))
            features["link_hashes"][list(batch.links)] = link_hashes
        if batch.metadata_rows:
            self._extract_metadata(batch, features)

    def _extract_metadata(self, batch: Batch, features: RecordArray[EventFeatures]) -> None:
        """Write the fields of `features` that depend on the `metadata_rows` of `batch`."""
        has_display_name = features["has_display_name"]
        for row in batch.metadata_rows:
            event = batch.events[row]
            if event.name and event.name.lower() != event.user.lower():
                has_display_name[row] = True
            if event.kind == "verdict":
                features["is_ok_verdict"][row] = event.target == "ok"
            elif event.kind == "rename":
                (slot,) = self.accounts.allocate_slots([event.target or event.user])
                features["renamed_account"][row] = slot


@kernel
def _copy_columns(
    features: RecordArray[EventFeatures],
    first_number: int,
    times_s: Floats,
    kinds: Ints,
    users: Ints,
    slots: Ints,
) -> None:
    """Copy the columns of a `Batch` to `features`. `slots` is `int32[distinct users]`."""
    for row in range(len(features)):
        event = features[row]
        event.event_number, event.time_s = first_number + row, times_s[row]
        event.kind, event.account = kinds[row], slots[users[row]]


def _hash_links(links: list[str]) -> list[int]:
    """Return the value of `EventFeatures.link_hashes` for a post with `links`."""
    hashes = [0] * (2 * MAX_LINKS_PER_POST)
    for index, page in enumerate(map(normalize_link, links[:MAX_LINKS_PER_POST])):
        # The trailing slash distinguishes a link to the home page from the site itself.
        page_hash, site_hash = hash_name(page + "/"), hash_name(page.partition("/")[0])
        if page_hash not in hashes:
            hashes[index] = page_hash
        if site_hash not in hashes:
            hashes[MAX_LINKS_PER_POST + index] = site_hash
    return hashes
