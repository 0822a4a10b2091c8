"""The model that computes a batch's features and runs every detector on it.

Nearly all posts are harmless, so a kernel updates the counters and evaluates cheap preconditions.
A detector is called only for the rows at which its precondition holds.
"""

from collections.abc import Collection

import msgspec
import numpy as np

from models.batch import Batch
from models.core.expiry import Expiry
from models.core.redactions import Redactions
from models.core.state import SectionFormat, StoredState
from models.detectors.detector import Detector
from models.detectors.duplicate_groups import MAX_GROUPS_PER_POST
from models.detectors.incidents import expire_sample_text, redact_key, redact_samples
from models.detectors.migrations import migrate_detectors_to_arrays
from models.detectors.post_context import BatchContext, PostContext, SharedState
from models.detectors.registry import DetectorRegistry
from models.detectors.scan import (
    GROUPS_FULL,
    INCIDENT_QUERY,
    POSTS_FULL,
    SELECTED,
    STAGE_COUNT,
    ScanRow,
    fill_rows,
    scan_events,
)
from models.detectors.settings import (
    AlertSettings,
    RoomSettings,
    has_exempt_attributes,
    has_exempt_name,
)
from models.detectors.wave_candidates import WaveCandidate
from models.features.accounts import hash_name
from models.model import Model

MAX_ACCOUNTS = 50_000


class DetectorState(StoredState):
    """The stored state of the features and all detectors in one community."""

    shared: SharedState = msgspec.field(default_factory=SharedState)
    registry: DetectorRegistry = msgspec.field(default_factory=DetectorRegistry)

    @property
    def detectors(self) -> tuple[Detector, ...]:
        return msgspec.structs.astuple(self.registry)


class DetectorModel(Model[DetectorState]):
    """Writes the feature columns, and raises the built-in alerts, of one community."""

    section = SectionFormat("detectors", version=3, migrations={2: migrate_detectors_to_arrays})

    def __init__(self, community: str, settings: AlertSettings) -> None:
        super().__init__(community, DetectorState())
        self._settings = settings
        self._settings_by_room: dict[str, RoomSettings] = {}

    def update(self, batch: Batch) -> None:
        """Write the features of `batch`, and the alerts that its events change."""
        shared = self.state.shared
        shared.features.extract_features(batch)
        scan = self._prepare_scan(batch)
        self._run_scan(scan)
        self._store_samples(scan)
        shared.incidents.publish_alerts(self.community, batch)

    def enforce_limits(self) -> None:
        shared = self.state.shared
        shared.features.accounts.enforce_limits(MAX_ACCOUNTS)
        shared.features.accounts.drop_evicted_users(shared.incidents_by_user)
        for detector in self.state.detectors:
            detector.enforce_limits(shared)

    def forget_user(self, user: str) -> None:
        shared = self.state.shared
        shared.features.accounts.forget_user(user)
        shared.rooms.forget_user(user, hash_name(user), shared.sample_pool.forget_user(user))
        shared.incidents.forget_user(user)
        shared.incidents_by_user.pop(user, None)
        for detector in self.state.detectors:
            detector.forget_user(user)

    def expire_posts(self, expiry: Expiry) -> None:
        shared = self.state.shared
        expire_sample_text(shared.sample_pool.samples.values(), expiry)
        shared.incidents.expire_text(expiry)
        for detector in self.state.detectors:
            detector.expire_posts(expiry)

    def redact(self, redactions: Redactions) -> None:
        shared = self.state.shared
        for incidents in shared.incidents_by_user.values():
            incidents.rate_limit_key = redact_key(incidents.rate_limit_key, redactions)
        redact_samples(shared.sample_pool.samples.values(), redactions)
        shared.incidents.redact(redactions)
        for detector in self.state.detectors:
            detector.redact(redactions)

    def drop_room(self, room: str) -> None:
        self.state.shared.rooms.drop_room(room)
        self._settings_by_room.pop(room, None)
        for detector in self.state.detectors:
            detector.drop_room(room)

    def restore_snapshot(self, snapshot: bytes) -> None:
        super().restore_snapshot(snapshot)
        # The stored `RoomLimits` may come from other settings.
        self._settings_by_room.clear()

    def _prepare_scan(self, batch: Batch) -> BatchContext:
        """Return the context for scanning `batch`, with the kernel's inputs filled in."""
        for room in batch.room_names:
            if room not in self._settings_by_room:
                self._load_room(room, batch)
        shared = self.state.shared
        histories = [shared.rooms.histories[room] for room in batch.room_names]
        settings = [self._settings_by_room[room] for room in batch.room_names]
        rows = ScanRow.make_array(len(batch.events))
        room_slots = np.array([history.slot for history in histories], np.int64)
        fill_rows(rows, room_slots, batch.rooms, batch.topics, batch.mention_counts)
        for patterns in dict.fromkeys(entry.exempt for entry in settings if entry.exempt):
            is_match = np.array([has_exempt_name(user, patterns) for user in batch.user_names])
            has_patterns = np.array([entry.exempt == patterns for entry in settings])
            rows["is_exempt"][:] |= is_match[batch.users] & has_patterns[batch.rooms]
        for row in batch.metadata_rows:
            event = batch.events[row]
            if event.attrs and has_exempt_attributes(event):
                rows["is_exempt"][row] = True
            if event.mentions:
                mention_count = max(batch.mention_counts.item(row), len(set(event.mentions)))
                rows["mention_count"][row] = mention_count
        candidates = WaveCandidate.make_array(MAX_GROUPS_PER_POST)
        return BatchContext(batch, shared, histories, settings, rows, candidates)

    def _load_room(self, room: str, batch: Batch) -> None:
        """Resolve the settings of `room`, and add it to the state if `batch` is its first."""
        rooms = self.state.shared.rooms
        if room not in rooms.histories:
            first_row = int((batch.rooms == batch.room_names.index(room)).argmax())
            rooms.add_room(room, batch.times_s.item(first_row))
        self._settings_by_room[room] = self._settings.resolve_room_settings(self.community, room)
        rooms.set_limits(room, self._settings_by_room[room])

    def _run_scan(self, scan: BatchContext) -> None:
        """Run the kernel over the batch of `scan`, and serve each of its signals."""
        batch, rooms, accounts = scan.batch, scan.shared.rooms, scan.shared.features.accounts
        groups = self.state.registry.spam_wave.groups
        selections = [(detector, detector.select_rows(scan)) for detector in self.state.detectors]
        for _, selected_rows in selections:
            if selected_rows:
                scan.rows["is_selected"][list(selected_rows)] = True
        bucket_changes = np.empty((len(scan.rows), 4), np.int64)
        step = -1
        while True:
            step, signals, change_count = scan_events(
                step + 1, scan.rows, batch.features, batch.fingerprints, scan.wave_candidates,
                bucket_changes, rooms.counters,
                accounts.records, accounts.recent_posts, accounts.post_end,
                groups.groups, groups.members, groups.table, groups.sizes,
            )  # fmt: skip
            if change_count:
                for row, *change in bucket_changes[:change_count].tolist():
                    rooms.switch_bucket(scan.room_histories[batch.rooms.item(row)], *change)
            if not signals:
                return
            if signals & POSTS_FULL:
                accounts.reserve_posts()
            if signals & GROUPS_FULL:
                groups.rebuild_arrays()
            _dispatch_signals(PostContext(scan, step // STAGE_COUNT), signals, selections)

    def _store_samples(self, scan: BatchContext) -> None:
        """Store samples of the events of `scan` that rooms and duplicate groups refer to."""
        shared, events = scan.shared, scan.batch.events
        first_number = shared.features.event_count - len(events)
        pool = shared.sample_pool
        pool.add_events(events, scan.rows["reference_count"].nonzero()[0].tolist(), first_number)
        if pool.is_pruning_due:
            groups = self.state.registry.spam_wave.groups
            pool.prune_samples(shared.rooms.list_event_numbers() + groups.list_event_numbers())


def _dispatch_signals(
    post: PostContext, signals: int, selections: list[tuple[Detector, Collection[int]]]
) -> None:
    """Pass `post` to each detector that subscribes to one of `signals` or has selected it."""
    if signals & INCIDENT_QUERY:
        incidents = post.shared.incidents_by_user[post.event.user]
        post.scan.rows["has_open_incident"][post.row] = any(
            post.incidents.find_open(key, post.event.ts)
            for key in (incidents.rate_limit_key, ("spam-wave", incidents.wave_id))
        )
    for detector, selected_rows in selections:
        if signals & detector.signals or (signals & SELECTED and post.row in selected_rows):
            detector.check_event(post)
