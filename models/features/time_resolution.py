"""Infers whether a room's timestamps have second or minute resolution.

Many logs omit the seconds. Nine posts at 10:00 are then not nine posts in one second, and a gap of
zero carries no information about replies.
"""

import msgspec
import numpy as np

from models.batch import Batch
from models.core.arrays import Floats, Ints
from models.core.state import SectionFormat, StoredState
from models.kernels.decorators import kernel
from models.model import Model

# With second resolution, this many consecutive distinct timestamps are all whole minutes with a
# probability of 1 in 13 million.
MIN_WHOLE_MINUTE_STREAK = 4


class RoomResolution(StoredState, array_like=True):
    """A room's last timestamp, and its count of consecutive distinct whole-minute timestamps."""

    last_timestamp_s: float = msgspec.field(default=0.0, name="last_s")
    # Assume minute resolution until a timestamp has seconds, which avoids false alerts.
    whole_minute_streak: int = msgspec.field(default=MIN_WHOLE_MINUTE_STREAK, name="whole_minutes")


class ResolutionState(StoredState):
    rooms: dict[str, RoomResolution] = {}


class TimeResolutionModel(Model[ResolutionState]):
    """Annotates each post with the timestamp resolution of its room."""

    section = SectionFormat("resolutions", version=1)

    def __init__(self, community: str) -> None:
        super().__init__(community, ResolutionState())

    def update(self, batch: Batch) -> None:
        """Set `batch.resolutions_s` to 60 for the posts of rooms with minute resolution."""
        rooms = self.state.rooms
        resolutions = [rooms.get(room) or RoomResolution() for room in batch.room_names]
        states = np.array(list(map(msgspec.structs.astuple, resolutions)), np.float64)
        _infer_resolutions(batch.times_s, batch.rooms, states, batch.resolutions_s)
        for room, (last_timestamp_s, streak) in zip(batch.room_names, states.tolist(), strict=True):
            if room:
                rooms[room] = RoomResolution(last_timestamp_s, int(streak))

    def forget_user(self, user: str) -> None:
        """Do nothing: this model has no per-user state."""

    def drop_room(self, room: str) -> None:
        self.state.rooms.pop(room, None)


@kernel
def _infer_resolutions(times_s: Floats, rooms: Ints, states: Floats, resolutions_s: Ints) -> None:
    """Update `states`, `float64[rooms, 2]`, whose columns are the fields of `RoomResolution`.

    The other arrays are the columns of a `Batch`. Overwrites entries of `resolutions_s`.
    """
    for row in range(len(times_s)):
        time_s, room = times_s[row], rooms[row]
        if time_s != states[room, 0]:
            states[room, 0] = time_s
            states[room, 1] = 0 if time_s % 60.0 else states[room, 1] + 1
        if states[room, 1] >= MIN_WHOLE_MINUTE_STREAK:
            resolutions_s[row] = 60
