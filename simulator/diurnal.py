"""The diurnal activity cycle of a community."""

import math
from collections.abc import Callable

from models.core.durations import DAY_S, HOUR_S
from simulator.engine import Process, Simulation

_PEAK_S = 18 * HOUR_S
_MIN_ACTIVITY_LEVEL = 0.2
MEAN_ACTIVITY_LEVEL = (1 + _MIN_ACTIVITY_LEVEL) / 2


def compute_activity_level(time_s: float) -> float:
    """Return the activity at `time_s` relative to its peak: 1 at 18:00 UTC and 0.2 at 06:00."""
    raised_cosine = (1 + math.cos(math.tau * (time_s - _PEAK_S) / DAY_S)) / 2
    return _MIN_ACTIVITY_LEVEL + (1 - _MIN_ACTIVITY_LEVEL) * raised_cosine


def repeat_diurnally(
    simulation: Simulation, peak_gap_s: float, action: Callable[[], None]
) -> Process:
    """Call `action` forever, at the times of a Poisson process thinned by the activity level.

    `peak_gap_s` is the mean interval at peak activity.
    """
    while True:
        yield simulation.rng.sample_delay(peak_gap_s)
        if simulation.rng.random() < compute_activity_level(simulation.now_s):
            action()
