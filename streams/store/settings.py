"""The `[store]` section of the settings file."""

from typing import Annotated

import msgspec


class StoreSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    # None disables retention, so nothing is erased by age.
    retention_days: Annotated[float, msgspec.Meta(gt=0)] | None = None
