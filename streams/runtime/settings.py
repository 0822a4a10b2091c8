"""The sections of the settings that the runtimes read."""

from typing import Protocol

from streams.monitor.settings import MonitorSettings
from streams.runtime.kafka.settings import KafkaSettings
from streams.store.settings import StoreSettings


class RuntimeSettings(MonitorSettings, Protocol):
    """The monitor's sections, plus `[kafka]` and `[store]`."""

    @property
    def kafka(self) -> KafkaSettings: ...
    @property
    def store(self) -> StoreSettings: ...
