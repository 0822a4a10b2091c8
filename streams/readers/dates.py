"""Parses timestamps in ISO, epoch, spreadsheet and locale-specific notations."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import takewhile

from dateutil import parser

from models.core.durations import DAY_S
from models.core.events import InvalidEventError
from streams.core.errors import Hint, UserError
from streams.readers.errors import MissingOptionError
from streams.readers.options import DateOrder, ReadOptions

# The number of a file's leading dates from which the day-month order is inferred.
DATE_SAMPLE_SIZE = 20_000

_MAX_DATE_CHARS = 100
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"\d+([.,]\d*)?(e\+?\d+)?", re.I)
_NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_MINUTES_AND_SECONDS = re.compile(r"(?<=\d):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?![\d:]|[.,]\d)")
_YEAR_FIRST = re.compile(r"\d{4}\D")
# dateutil parses `GMT+1` as POSIX does, as UTC-1. In logs and in JavaScript it means UTC+1.
_OFFSET_PREFIX = re.compile(r"(GMT|UTC) ?(?=[+-]\d)")
# Spreadsheet serial dates for 1982 to 2064. As epoch seconds they would all be on 1970-01-01.
_SERIAL_DAYS = range(30_000, 60_000)
_SERIAL_EPOCH = datetime.fromisoformat("1899-12-30")
# These differ in year, month and day, so parsing with both reveals a missing component.
_PROBE_DEFAULTS = datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-03")


def epoch_to_datetime(epoch_time: float) -> datetime:
    """Convert `epoch_time` to UTC. Its magnitude selects seconds, milli-, micro- or nanoseconds."""
    for _ in range(3):
        if epoch_time >= 1e11:
            epoch_time /= 1000
    try:
        return _EPOCH + timedelta(0, epoch_time)
    except OverflowError, ValueError:
        raise InvalidEventError(f"{epoch_time} is not a time") from None


def convert_to_utc(timestamp: datetime, default_timezone: tzinfo) -> datetime:
    """Convert `timestamp` to UTC, assuming `default_timezone` if it is naive."""
    aware = timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=default_timezone)
    return aware.astimezone(UTC)


class DateParser:
    """Parses the timestamps of one file, inferring the day-month order from `samples`."""

    def __init__(self, source_name: str, options: ReadOptions, samples: Iterable[str] = ()) -> None:
        self._source_name = source_name
        self._options = options
        self._order = options.date_order or _infer_order_from_samples(samples)
        self.parse_unconverted = lru_cache(1024)(self._parse_with_dateutil)

    def parse_timestamp(self, text: str) -> datetime:
        """Parse `text` to a UTC timestamp.

        Raise an error if it is invalid, or `UserError` if its day-month order is ambiguous.
        """
        if len(text) > _MAX_DATE_CHARS:
            raise InvalidEventError(f"`{text[:20]}…` is not a date and time")
        return convert_to_utc(self._parse_any_notation(text.strip()), self._options.timezone)

    def _parse_any_notation(self, text: str) -> datetime:
        if _NUMBER.fullmatch(text) and not _is_compact_date(text):
            number = float(text.replace(",", "."))
            if _SERIAL_DAYS.start <= number < _SERIAL_DAYS.stop:
                return _SERIAL_EPOCH + timedelta(seconds=round(number * DAY_S))
            if "e" in text.lower() and len(text) < 13:
                raise InvalidEventError(f"the time `{text}` was rounded, probably by a spreadsheet")
            return epoch_to_datetime(number)
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
        match = _MINUTES_AND_SECONDS.search(text)
        if match is None:
            return self.parse_unconverted(text)
        # dateutil is slow, so parse only the start of the hour, which is cached.
        try:
            start_of_hour = self.parse_unconverted(
                f"{text[: match.start()]}:00{text[match.end() :]}"
            )
        except InvalidEventError, UserError:
            return self.parse_unconverted(text)  # so that the error quotes the original `text`
        return start_of_hour + timedelta(minutes=int(match[1]), seconds=float(match[2] or 0))

    def _parse_with_dateutil(self, text: str) -> datetime:
        """Parse `text` without converting it to UTC. `options.date` supplies missing components."""
        order = self._resolve_order(text)
        timestamp = self._parse_with_default(text, order, _PROBE_DEFAULTS[0])
        if timestamp.year != 2000 and timestamp.day != 1:
            return timestamp
        if timestamp.date() == self._parse_with_default(text, order, _PROBE_DEFAULTS[1]).date():
            return timestamp
        if self._options.date is None:
            raise MissingOptionError(f"`{text}` lacks a day or a year", Hint.DATE)
        midnight = datetime.combine(self._options.date, datetime.min.time())
        return self._parse_with_default(text, order, midnight)

    def _parse_with_default(
        self, text: str, order: DateOrder | None, default: datetime
    ) -> datetime:
        try:
            return parser.parse(
                _OFFSET_PREFIX.sub("", " ".join(text.split())),
                default=default,
                dayfirst=order == "dmy",
                yearfirst=order == "ymd",
                tzinfos=self._resolve_timezone,
            )
        except InvalidEventError:
            raise
        except ValueError, ArithmeticError:
            raise InvalidEventError(f"`{text}` is not a date and time") from None

    def _resolve_order(self, text: str) -> DateOrder | None:
        """Return the file's date order if `text` is a numeric date that depends on it."""
        match = _NUMERIC_DATE.search(text)
        if not match or _YEAR_FIRST.match(text):
            return None
        inferred_order = _infer_order(text)
        self._order = self._order or inferred_order
        if self._order is None and int(match[1]) != int(match[3]):
            raise UserError(
                f"{self._source_name}: the date `{text}` is ambiguous: the day or the month may "
                "come first.",
                Hint.DATE_ORDER,
            )
        if (
            inferred_order
            and self._order not in (inferred_order, "ymd")
            and max(int(match[1]), int(match[3])) > 12
        ):
            raise InvalidEventError(
                f"`{text}` is not in the order {self._order}, as other dates are"
            )
        return self._order

    def _resolve_timezone(self, name: str | None, offset_s: int | None) -> tzinfo | None:
        """Return the time zone for `offset_s` or the abbreviation `name`, as dateutil's callback.

        Abbreviations are ambiguous (IST, CST), so only those of `options.timezone` are accepted.
        """
        if offset_s is not None:
            return timezone(timedelta(0, offset_s))
        if name is None:
            return None
        for month in (1, 7):
            sample_date = datetime(2020, month, 1, tzinfo=self._options.timezone)
            if sample_date.tzname() == name:
                return timezone(sample_date.utcoffset() or timedelta())
        raise MissingOptionError(f"the time zone `{name}` is ambiguous", Hint.TIMEZONE)


def _is_compact_date(digits: str) -> bool:
    return len(digits) == 8 and digits.isdigit() and digits.startswith(("19", "20"))


def _infer_order_from_samples(samples: Iterable[str]) -> DateOrder | None:
    """Return the order of the first unambiguous date in `samples`, up to any year-first date."""
    candidates = takewhile(lambda text: not _YEAR_FIRST.match(text), samples)
    return next(filter(None, map(_infer_order, candidates)), None)


def _infer_order(text: str) -> DateOrder | None:
    """Return the day-month order of `text`, or None if it is ambiguous or not numeric."""
    match = _NUMERIC_DATE.search(text)
    if not match:
        return None
    if int(match[3]) > 12:
        return "mdy"
    # Every locale that separates dates with dots puts the day first.
    return "dmy" if int(match[1]) > 12 or match[2] == "." else None
