"""Maps each `Hint` to advice that names command-line options."""

from streams.core.errors import Hint

_ADVICE = {
    Hint.COLUMN: "Name a column with --column FIELD=COLUMN, as in user=Speaker.",
    Hint.COMMUNITY: "Give --community NAME.",
    Hint.CREATE_STORE: "Run `hubbub replay LOG` first, or give --data DIR.",
    Hint.DATA_DIRECTORY: "Give another --data DIR.",
    Hint.DATE: "Give the date of the first line with --date YYYY-MM-DD.",
    Hint.DATE_ORDER: "Give --date-order dmy or --date-order mdy.",
    Hint.ENCODING: "If it has another encoding, give --encoding.",
    Hint.FORMAT: "If it is a log, give --format.",
    Hint.KAFKA_ADDRESS: "--kafka takes HOST:PORT, or several with commas between them.",
    Hint.LIST_ALERTS: "`hubbub alerts` lists them.",
    Hint.LISTEN_ADDRESS: "Try another --port or --host.",
    Hint.NEW_STORE: "To correct them, replay into a new --data DIR.",
    Hint.ORIGINAL_TIME_OPTIONS: (
        "Give the --timezone and date options of the first run. To correct the timestamps, replay "
        "into a new --data DIR, and repeat any `hubbub forget` there."
    ),
    Hint.RECORD_VERDICTS: "Record verdicts with `hubbub mark USER spam`.",
    Hint.ROOM: "Give --room NAME.",
    Hint.TARGET: "Give --target COLUMN=VALUE.",
    Hint.TIMEZONE: "Give --timezone.",
}


def append_advice(message: str, hint: Hint | None) -> str:
    """Return `message`, followed by the advice for `hint` as a sentence of its own."""
    return f"{message.removesuffix('.')}. {_ADVICE[hint]}" if hint else message
