"""Incident tracking: an alert opens, grows and closes under one id.

A model holds an `IncidentTracker` in its state. For each event that belongs to an incident it calls
`report_event`, then the incident's `set_explanation`, and at the end of the batch `publish_alerts`.

User names and quoted text appear only in an alert's `users` and `evidence["samples"]`, never in its
summary or other evidence, so erasing a user has to check only those two fields.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from hashlib import blake2b
from typing import Any

import msgspec

from models.batch import Batch
from models.core.events import Event
from models.core.expiry import Expiry
from models.core.lru import put_newest
from models.core.redactions import Redactions
from models.core.results import Alert, Severity
from models.core.state import StoredState

MAX_INCIDENTS = 1_000
MAX_USERS = 1_000
MAX_ROOMS = 50
MAX_SAMPLES = 5
MAX_SAMPLE_CHARS = 300

# The alert kind, followed by the values that distinguish its incidents, such as a room or a user.
type IncidentKey = tuple[str, ...]


class Sample(StoredState, gc=False):
    """An excerpt of an event, stored as evidence."""

    room: str
    id: str
    ts: datetime
    user: str
    text: str

    @classmethod
    def from_event(cls, event: Event) -> Sample:
        """Return a sample of `event`, with its text truncated to `MAX_SAMPLE_CHARS`."""
        text = (event.text or "")[:MAX_SAMPLE_CHARS]
        return cls(event.room, event.id, event.ts, event.user, text)


def expire_sample_text(samples: Iterable[Sample], expiry: Expiry) -> None:
    """Clear the text of the `samples` whose timestamp `expiry` covers."""
    for sample in samples:
        if expiry.covers(sample.ts.timestamp()):
            sample.text = ""


def redact_samples(samples: Iterable[Sample], redactions: Redactions) -> None:
    for sample in samples:
        sample.room = redactions.redact_room(sample.room)


def redact_key(key: IncidentKey, redactions: Redactions) -> IncidentKey:
    return (*key[:1], *map(redactions.redact_room, key[1:]))


class Incident(StoredState):
    """The mutable state of one alert. It closes after `idle_timeout_s` without an event."""

    id: str
    kind: str
    severity: Severity
    idle_timeout_s: float = msgspec.field(name="quiet_s")
    opened: datetime
    updated: datetime
    revision: int = 0
    # `rooms` and `users` are insertion-ordered sets.
    rooms: dict[str, None] = {}
    users: dict[str, None] = {}
    samples: list[Sample] = []
    summary: str = ""
    evidence: dict[str, Any] = msgspec.field(default_factory=dict, name="figures")

    def add_sample(self, sample: Sample) -> None:
        """Record `sample`, retaining the first `MAX_SAMPLES - 1` with text and the latest."""
        self.revision += 1
        self.opened = min(self.opened, sample.ts)
        self.updated = max(self.updated, sample.ts)
        if len(self.rooms) < MAX_ROOMS:
            self.rooms[sample.room] = None
        if sample.text and sample not in self.samples:
            self.samples[MAX_SAMPLES - 1 :] = [sample]

    def add_user(self, user: str) -> None:
        """Add `user` to the alert's users, up to `MAX_USERS`."""
        if len(self.users) < MAX_USERS:
            self.users[user] = None

    def set_explanation(self, summary: str, **evidence: Any) -> None:
        """Set a one-sentence `summary` and JSON `evidence`, such as `observed` and `usual`."""
        self.summary = summary
        self.evidence = evidence

    def is_open_at(self, ts: datetime) -> bool:
        """Return whether `ts` is within `idle_timeout_s` of the incident's time span."""
        timeout = timedelta(seconds=self.idle_timeout_s)
        return self.opened - timeout <= ts <= self.updated + timeout

    def build_alert(self, community: str) -> Alert:
        """Return the incident's current state as an alert of `community`."""
        evidence = self.evidence | {"samples": msgspec.to_builtins(self.samples)}
        if len(self.users) == MAX_USERS:
            evidence["users_capped"] = True
        return Alert(
            community=community,
            id=self.id,
            kind=self.kind,
            severity=self.severity,
            rooms=list(self.rooms),
            users=list(self.users),
            opened=self.opened,
            updated=self.updated,
            closes=self.updated + timedelta(seconds=self.idle_timeout_s),
            summary=self.summary,
            evidence=evidence,
            revision=self.revision,
        )


class IncidentTracker(StoredState):
    """The latest incident for each key."""

    latest_by_key: dict[IncidentKey, Incident] = msgspec.field(default_factory=dict, name="latest")
    # Incidents changed by the current batch, by id. Empty between batches.
    unpublished: dict[str, Incident] = {}

    def find_open(self, key: IncidentKey, ts: datetime) -> Incident | None:
        """Return the incident for `key` if it is open at `ts`, otherwise None."""
        incident = self.latest_by_key.get(key)
        return incident if incident and incident.is_open_at(ts) else None

    def report_event(
        self,
        key: IncidentKey,
        event: Event,
        severity: Severity,
        idle_timeout_s: float,
        earlier_samples: Sequence[Sample] = (),
    ) -> Incident:
        """Add `event` and its user to the open incident for `key`, opening one if necessary.

        `earlier_samples` are the events that preceded it, and are added first.
        """
        incident = self.get_or_open(key, event, severity, idle_timeout_s)
        for sample in (*earlier_samples, Sample.from_event(event)):
            incident.add_sample(sample)
            incident.add_user(sample.user)
        return incident

    def get_or_open(
        self, key: IncidentKey, event: Event, severity: Severity, idle_timeout_s: float
    ) -> Incident:
        """Return the incident for `key` that is open at `event.ts`, or a new one.

        The caller adds the samples. Alerts that list no users call this instead of `report_event`.
        """
        incident = self.find_open(key, event.ts) or Incident(
            _make_alert_id(key, event), key[0], severity, idle_timeout_s, event.ts, event.ts
        )
        put_newest(self.latest_by_key, key, incident, MAX_INCIDENTS)
        self.unpublished[incident.id] = incident
        return incident

    def reclassify_incident(self, key: IncidentKey, new_key: IncidentKey) -> None:
        """Move the incident at `key` to `new_key`, keeping its id and clearing its evidence."""
        incident = self.latest_by_key[new_key] = self.latest_by_key.pop(key)
        incident.kind, incident.evidence = new_key[0], {}

    def publish_alerts(self, community: str, batch: Batch) -> None:
        """Write one alert to `batch` per changed incident, however many events changed it."""
        for incident in self.unpublished.values():
            batch.alerts[incident.id] = incident.build_alert(community)
        self.unpublished.clear()

    def forget_user(self, user: str) -> None:
        """Remove `user` from all incidents, and delete the incidents keyed by `user`."""
        self.latest_by_key = {
            key: incident for key, incident in self.latest_by_key.items() if user not in key[1:]
        }
        for incident in self.latest_by_key.values():
            incident.users.pop(user, None)
            incident.samples = [sample for sample in incident.samples if sample.user != user]

    def expire_text(self, expiry: Expiry) -> None:
        for incident in self.latest_by_key.values():
            expire_sample_text(incident.samples, expiry)

    def redact(self, redactions: Redactions) -> None:
        self.latest_by_key = {
            redact_key(key, redactions): value for key, value in self.latest_by_key.items()
        }
        for incident in self.latest_by_key.values():
            incident.rooms = redactions.redact_room_keys(incident.rooms)
            redact_samples(incident.samples, redactions)
            redactions.redact_evidence(incident.evidence)


def _make_alert_id(key: IncidentKey, first_event: Event) -> str:
    """Return a deterministic id for the incident that `first_event` opens under `key`."""
    identity = msgspec.json.encode([first_event.community, first_event.room, first_event.id, key])
    return blake2b(identity, digest_size=6).hexdigest()
