"""The options that supply what a log's content and path do not specify."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None  # a key of `registry.FORMATS`
    encoding: str | None = None
    timezone: datetime.tzinfo = datetime.UTC
    date: datetime.date | None = None
    date_order: DateOrder | None = None
    room: str | None = None
    community: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # event field to column name
    relays: frozenset[str] = frozenset()
