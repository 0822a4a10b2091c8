"""Resolves a log's timestamps, which often have only the time of day, to UTC datetimes.

A log is chronological, so a large backward step means that the time wrapped at midnight, or at noon
on a 12-hour clock. A smaller step is the end of daylight saving time, or a bouncer's playback of
old lines.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta

from dateutil.parser import parserinfo
from dateutil.relativedelta import relativedelta

from models.core.durations import DAY_S
from streams.core.errors import Hint, UserError
from streams.readers.dates import DateParser
from streams.readers.options import ReadOptions

TIMESTAMP_PATTERN = re.compile(
    r"""\s*(?P<timestamp>[\[(]?
    (?:(?P<date>\d{4}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.]\d{2,4}
        | (?:[^\W\d]{3,9},?\ )?(?:\d\d?[-\ ][^\W\d]{3,9}[-\ ]\d{4}
            | [^\W\d]{3,9}\.?\ [\ \d]?\d(?:,?\ \d{4})?)
    )(?:T|,?\s+|\]\ ?\[))?
    (?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d|60)(?P<fraction>[.,]\d+)?)?
    (?:\s?(?P<meridiem>[AaPp])\.?[Mm]\b\.?)?
    (?:\ ?(?P<zone>Z|UTC|[+-][01]\d:?[0-5]\d))?
    [\])]?)(?::(?=\s)|(?![\d:]))""",
    re.VERBOSE,
)

_HALF_DAY_S = DAY_S // 2
_MAX_CLOCK_ROLLBACK_S = 3_900  # the hour at the end of daylight saving time, plus a margin
# On a 24-hour clock, a step back of up to this is a late line rather than 18 hours of silence.
_MAX_LATENESS_S = DAY_S // 4
_MIN_HALF_DAY_WRAP_S = _HALF_DAY_S // 4
_JITTER_S = 120
_ENGLISH_NAMES = parserinfo()
_STARTS_WITH_DATE = re.compile(r"\s*[\[(]?\d+[-/.]")
_YEAR = re.compile(r"\d{4}|^\d+\D\d+\D\d+$")


class TimestampResolver:
    """Resolves the successive timestamps of one log.

    The date order is inferred from `preview`, the log's first lines, and the 12- or 24-hour clock
    from `matches`, their `TIMESTAMP_PATTERN` matches with None for each header.
    """

    def __init__(
        self,
        source_name: str,
        options: ReadOptions,
        day: date | None,
        preview: Iterable[str],
        matches: Iterable[re.Match[str] | None],
    ) -> None:
        self._source_name = source_name
        self._timezone = options.timezone
        self._date_parser = DateParser(source_name, options, _extract_numeric_dates(preview))
        self._midnight: datetime | None = None
        self._elapsed_s: int | None = None  # from `_midnight` to the latest timestamp
        self._date_text: str | None = None
        self.latest_timestamp: datetime | None = None
        self._latest_text = ""
        wrap_count = _count_half_day_wraps(matches)
        self._period_s = _HALF_DAY_S if wrap_count else DAY_S
        # A 12-hour log that starts at 12:00 and wraps twice must have started at midnight.
        self._starts_at_midnight = wrap_count > 1
        if day:
            self.start_day(day)

    def start_day(self, day: date) -> None:
        self._midnight = datetime.combine(day, time(), self._timezone)
        self._elapsed_s = self._date_text = None
        self._latest_text = ""

    def apply_header(self, date_text: str) -> None:
        """Set the date from a header's `date_text`, such as `Wed May 22 02:01:22 2002`."""
        timestamp = self._date_parser.parse_unconverted(date_text)
        self.start_day(timestamp.date())
        if ":" in date_text:
            self._elapsed_s = _to_seconds(timestamp.hour, timestamp.minute, timestamp.second)

    def resolve_timestamp(self, match: re.Match[str]) -> datetime:
        """Return the UTC time of a `TIMESTAMP_PATTERN` match, and advance to it."""
        if match[1] == self._latest_text and self.latest_timestamp:
            return self.latest_timestamp
        text, date_text, hour, minute, second, fraction, meridiem, utc_offset = match.groups()
        hours = int(hour) % 12 + 12 * (meridiem in "Pp") if meridiem else int(hour)
        time_of_day_s = _to_seconds(hours, int(minute), min(int(second or 0), 59))
        if date_text and date_text != self._date_text:
            self.start_day(self._parse_date(date_text))
            self._date_text = date_text
        if self._midnight is None:
            raise self._create_missing_date_error()
        self._elapsed_s = time_of_day_s if date_text else self._compute_elapsed_s(time_of_day_s)
        local_time = self._midnight + timedelta(0, self._elapsed_s)
        if fraction:
            local_time += timedelta(0, float(f"0.{fraction[1:]}"))
        if utc_offset:
            local_time = local_time.replace(
                tzinfo=datetime.strptime(utc_offset.replace("UTC", "Z"), "%z").tzinfo
            )
        self.latest_timestamp = (
            local_time if local_time.tzinfo is UTC else self._convert_to_utc(local_time)
        )
        self._latest_text = text
        return self.latest_timestamp

    def _compute_elapsed_s(self, time_of_day_s: int) -> int:
        """Return the seconds from `_midnight` to the next occurrence of `time_of_day_s`."""
        if self._period_s != DAY_S and not 3_600 <= time_of_day_s < _HALF_DAY_S + 3_600:
            self._period_s = DAY_S
        period_s, latest_s = self._period_s, self._elapsed_s
        if latest_s is None:
            return time_of_day_s % period_s if self._starts_at_midnight else time_of_day_s
        # A line can be late by `_MAX_CLOCK_ROLLBACK_S`, or more within a day on a 24-hour clock.
        lateness_s = min(latest_s % DAY_S, _MAX_LATENESS_S) if period_s == DAY_S else 0
        earliest_s = max(latest_s - max(lateness_s, _MAX_CLOCK_ROLLBACK_S), 0)
        return earliest_s + (time_of_day_s - earliest_s) % period_s

    def _convert_to_utc(self, local_time: datetime) -> datetime:
        """Convert `local_time` to UTC. In a repeated DST hour, use the first fold in order."""
        first_occurrence = local_time.astimezone(UTC)
        if (
            self.latest_timestamp
            and (self.latest_timestamp - first_occurrence).total_seconds() > _JITTER_S
        ):
            return max(first_occurrence, local_time.replace(fold=1).astimezone(UTC))
        return first_occurrence

    def _parse_date(self, date_text: str) -> date:
        if _YEAR.search(date_text):
            return self._date_parser.parse_unconverted(date_text).date()
        if self._midnight is None:
            raise self._create_missing_date_error()
        return self._find_next_date(date_text, self._midnight.date() - timedelta(1))

    def _find_next_date(self, date_text: str, earliest: date) -> date:
        """Return the first date from `earliest` that matches the month and day in `date_text`.

        HexChat omits the year, and localizes the month name.
        """
        month_name, day_of_month = date_text.split()[-2:]
        month = _ENGLISH_NAMES.month(month_name)
        day = earliest + relativedelta(month=month, day=int(day_of_month))
        if day < earliest:
            day += (
                relativedelta(years=1) if month else relativedelta(months=1, day=int(day_of_month))
            )
        return day

    def _create_missing_date_error(self) -> UserError:
        return UserError(
            f"{self._source_name} has no full date in its name, directory or header.", Hint.DATE
        )


def _to_seconds(hour: int, minute: int, second: int) -> int:
    return 3_600 * hour + 60 * minute + second


def _extract_numeric_dates(lines: Iterable[str]) -> Iterator[str]:
    matches = map(TIMESTAMP_PATTERN.match, filter(_STARTS_WITH_DATE.match, lines))
    return (match["date"] for match in matches if match and match["date"])


def _count_half_day_wraps(matches: Iterable[re.Match[str] | None]) -> int:
    """Return how often a 12-hour clock wraps between headers, or 0 for any other clock."""
    wrap_count = previous_s = 0
    for match in matches:
        if match is None:
            previous_s = 0
            continue
        hour = int(match["hour"])
        if match["date"] or match["meridiem"] or not 1 <= hour <= 12:
            return 0
        time_s = _to_seconds(hour, int(match["minute"]), 0)
        wrap_count += time_s < previous_s - _MIN_HALF_DAY_WRAP_S
        previous_s = time_s
    return wrap_count
