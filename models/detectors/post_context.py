"""What a detector sees: one event, with the community's state as of that event."""

from typing import Any, NamedTuple

import msgspec

from models.batch import Batch
from models.core.records import RecordArray
from models.core.state import StoredState
from models.detectors.incidents import IncidentKey, IncidentTracker, Sample
from models.detectors.rooms import RoomHistory, RoomTable
from models.detectors.samples import SamplePool
from models.detectors.scan import ScanRow
from models.detectors.settings import RoomSettings
from models.detectors.wave_candidates import WaveCandidate
from models.features.accounts import REGULAR_REPUTATION
from models.features.extractor import FeatureExtractor


class AccountIncidents(StoredState, array_like=True, gc=False):
    """The incidents that an account was last part of."""

    wave_id: str = ""
    # The key of a flood, repeat or mention-spam incident.
    rate_limit_key: IncidentKey = ()


class SharedState(StoredState):
    """The state that several detectors use."""

    features: FeatureExtractor = msgspec.field(default_factory=FeatureExtractor)
    rooms: RoomTable = msgspec.field(default_factory=RoomTable)
    sample_pool: SamplePool = msgspec.field(default_factory=SamplePool)
    incidents: IncidentTracker = msgspec.field(default_factory=IncidentTracker)
    incidents_by_user: dict[str, AccountIncidents] = {}

    def flag_account(self, user: str) -> AccountIncidents:
        """Return the incidents of `user`, a known account, for the caller to update."""
        accounts = self.features.accounts
        accounts.records["has_incident"][accounts.slots[user]] = True
        return self.incidents_by_user.setdefault(user, AccountIncidents())


class BatchContext(NamedTuple):
    """A batch during its scan. The lists are indexed by the values of `Batch.rooms`."""

    batch: Batch
    shared: SharedState
    room_histories: list[RoomHistory]
    room_settings: list[RoomSettings]
    rows: RecordArray[ScanRow]
    wave_candidates: RecordArray[WaveCandidate]


class PostContext:
    """The event at `row` of a batch, usually a post. It is valid until the scan resumes."""

    def __init__(self, scan: BatchContext, row: int) -> None:
        self.scan, self.row = scan, row
        self.batch, self.shared, self.incidents = scan.batch, scan.shared, scan.shared.incidents
        self.event = self.batch.events[row]
        self.time_s: float = self.batch.times_s.item(row)
        room_index: int = self.batch.rooms.item(row)
        self.room, self.settings = scan.room_histories[room_index], scan.room_settings[room_index]

    @property
    def links(self) -> list[str] | None:
        return self.batch.links.get(self.row)

    @property
    def is_exempt(self) -> bool:
        return bool(self.scan.rows["is_exempt"].item(self.row))

    @property
    def is_regular(self) -> bool:
        accounts = self.shared.features.accounts
        return accounts.get_reputation(accounts.slots[self.event.user]) >= REGULAR_REPUTATION

    def list_author_posts(self) -> list[tuple[float, int]]:
        """Return the timestamp and text hash of each of the author's recent posts, oldest first."""
        accounts = self.shared.features.accounts
        return accounts.list_recent_posts(accounts.slots[self.event.user])

    def get_room_counter(self, name: str) -> Any:
        """Return the scalar field `name` of the room's `RoomCounters`."""
        return self.shared.rooms.counters[name].item(self.room.slot)

    def list_room_counters(self, name: str) -> list[Any]:
        """Return the array field `name` of the room's `RoomCounters`."""
        values: list[Any] = self.shared.rooms.counters[name][self.room.slot].tolist()
        return values

    def set_room_counter(self, name: str, value: float) -> None:
        """Overwrite the field `name` of the room's `RoomCounters`."""
        self.shared.rooms.counters[name][self.room.slot] = value

    def list_room_topics(self) -> list[int]:
        """Return the topics of the room's recent posts, oldest first."""
        return self.list_room_counters("topics")[: self.get_room_counter("post_count")]

    def list_room_samples(self) -> list[Sample]:
        """Return the room's recent posts, oldest first."""
        event_numbers = self.list_room_counters("event_numbers")
        return self.list_samples(event_numbers[: self.get_room_counter("post_count")])

    def list_samples(self, event_numbers: list[int]) -> list[Sample]:
        """Return the samples of `event_numbers`, which a room or a duplicate group refers to."""
        samples, events = self.shared.sample_pool.samples, self.batch.events
        first_number = self.shared.features.event_count - len(events)
        for number in event_numbers:
            if number not in samples:
                samples[number] = Sample.from_event(events[number - first_number])
        return [samples[number] for number in event_numbers]
