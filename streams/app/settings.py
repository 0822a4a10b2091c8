"""The settings file: TOML, with every key optional and unknown keys rejected."""

from pathlib import Path

import msgspec

from models.detectors.settings import AlertSettings, Rule
from models.features.settings import ProbationSettings
from models.interests.settings import InterestSettings
from streams.analyses.settings import AnalysisSettings
from streams.core.errors import UserError
from streams.delivery.settings import Destination
from streams.readers.settings import ReaderSettings
from streams.runtime.kafka.settings import KafkaSettings
from streams.sources.settings import SourceSettings
from streams.store.settings import StoreSettings


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """All settings. Each field name is a top-level key of the file."""

    alerts: AlertSettings = msgspec.field(default_factory=AlertSettings)
    analyses: AnalysisSettings = AnalysisSettings()
    interests: InterestSettings = InterestSettings()
    kafka: KafkaSettings = KafkaSettings()
    notify: dict[str, Destination] = {}
    probation: ProbationSettings = ProbationSettings()
    readers: ReaderSettings = ReaderSettings()
    rules: tuple[Rule, ...] = ()
    sources: SourceSettings = msgspec.field(default_factory=SourceSettings)
    store: StoreSettings = StoreSettings()


def load_settings(path: Path | None) -> Settings:
    """Decode and validate the file at `path`, or return the defaults if `path` is None."""
    if path is None:
        return Settings()
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=Settings)
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8, which TOML requires. Save it as UTF-8.") from None
    except msgspec.DecodeError as error:
        raise UserError(f"{path}: {error}") from None
