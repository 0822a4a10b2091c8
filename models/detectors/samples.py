"""The samples of the events that kernels refer to by event number."""

from collections.abc import Iterable, Sequence

from models.core.events import Event
from models.core.state import StoredState
from models.detectors.incidents import Sample

_MIN_PRUNING_SIZE = 256


class SamplePool(StoredState):
    """Samples by event number. Those that nothing refers to remain until `prune_samples`."""

    samples: dict[int, Sample] = {}
    # The sample count after the last pruning.
    retained_count: int = 0

    @property
    def is_pruning_due(self) -> bool:
        return len(self.samples) > self.retained_count * 5 // 4 + _MIN_PRUNING_SIZE

    def add_events(self, events: Sequence[Event], rows: list[int], first_number: int) -> None:
        """Store samples of `rows` of `events`, whose event numbers start at `first_number`."""
        samples, make_sample = self.samples, Sample.from_event
        for row in rows:
            samples[first_number + row] = make_sample(events[row])

    def prune_samples(self, event_numbers: Iterable[int]) -> None:
        """Delete all samples except those of `event_numbers`."""
        samples = self.samples
        self.samples = {number: samples[number] for number in event_numbers}
        self.retained_count = len(self.samples)

    def forget_user(self, user: str) -> list[int]:
        """Delete the samples of `user`, and return their event numbers."""
        event_numbers = [number for number, sample in self.samples.items() if sample.user == user]
        for number in event_numbers:
            del self.samples[number]
        return event_numbers
