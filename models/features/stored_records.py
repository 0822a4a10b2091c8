"""The type of a record array that is a field of a `StoredState`."""

from typing import TYPE_CHECKING

import numpy as np

from models.core.records import Record, RecordArray

if TYPE_CHECKING:
    type StoredRecords[Element: Record] = RecordArray[Element]
else:
    # msgspec checks a decoded value against its annotation, and `RecordArray` has no instances.
    type StoredRecords[Element: Record] = np.ndarray
