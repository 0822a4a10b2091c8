"""Opens, creates and backs up the store in a data directory."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

import filelock

from streams.core.errors import Hint, UserError
from streams.store.schema import STORE_VERSION, migrate_schema, read_schema_version

_BUSY_TIMEOUT_S = 60


class StoreLockedError(UserError):
    """Another process runs the monitor on this data directory."""


@contextmanager
def open_store(directory: Path) -> Iterator[sqlite3.Connection]:
    """Open the existing store in `directory`, concurrently with the writer process."""
    with closing(_connect(_find_store_file(directory))) as db:
        if read_schema_version(db) < STORE_VERSION:
            # An older hubbub that is still running would write rows in the old format.
            with _acquire_writer_lock(directory):
                migrate_schema(db)
        yield db


@contextmanager
def open_store_exclusive(directory: Path) -> Iterator[sqlite3.Connection]:
    """Open or create the store in `directory`, as the one process that writes its events."""
    _create_directory(directory)
    with _acquire_writer_lock(directory):
        path = _get_store_path(directory)
        if not path.exists():
            with _create_store_file(path) as db:
                # 14% less CPU for each event than with the default of 4 kB.
                db.execute("PRAGMA page_size = 16384")
                migrate_schema(db)
        with closing(_connect(path)) as db:
            migrate_schema(db)
            yield db


@contextmanager
def read_transaction(db: sqlite3.Connection) -> Iterator[None]:
    """Make all reads of `db` in the block see one committed state, despite concurrent writes."""
    db.execute("BEGIN DEFERRED")
    try:
        yield
    finally:
        db.rollback()


def back_up_store(directory: Path, output_directory: Path) -> Path:
    """Copy one committed state of the store to `output_directory`, and return the new file.

    The copy keeps the format version, so a backup made before an upgrade opens in the older
    hubbub. It is rebuilt from live rows, so it holds no erased values from free pages.
    """
    output_path = _get_store_path(output_directory)
    with closing(_connect(_find_store_file(directory))) as source:
        if output_path.exists():
            raise UserError(f"{output_path} already exists. Back up to a new directory.")
        _create_directory(output_directory)
        with _acquire_writer_lock(output_directory), _create_store_file(output_path):
            # The source is opened by URI, so a relative path that starts with `file:` would be one.
            source.execute("VACUUM INTO ?", (str(_get_temporary_path(output_path).absolute()),))
    return output_path


def describe_store_error(error: sqlite3.Error) -> str:
    """Return a message that gives the cause of `error` and what to do about it."""
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
            advice = "Committed data is intact. If the disk is full, free space and try again."
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
            advice = "Check that this user can write to the data directory and its files."
        case sqlite3.SQLITE_BUSY:
            advice = f"Another process has held its write lock for {_BUSY_TIMEOUT_S} s."
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            advice = "store.sqlite is damaged or is not a hubbub store. Restore a backup."
        case _:
            advice = "Committed data is intact."
    return f"The store failed: {error}. {advice}"


def _get_store_path(directory: Path) -> Path:
    return directory / "store.sqlite"


def _get_temporary_path(path: Path) -> Path:
    return path.with_suffix(".new")


def _find_store_file(directory: Path) -> Path:
    path = _get_store_path(directory)
    try:
        # `exists` would report a directory that this user cannot read as having no store.
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        raise UserError(f"There is no store in {directory}.", Hint.CREATE_STORE) from None
    return path


def _create_directory(directory: Path) -> None:
    """Create `directory` with mode 0700, and sync each new directory entry to disk."""
    missing_paths = [path for path in (directory, *directory.parents) if not path.exists()]
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in missing_paths:
        _sync_directory(path.parent)


def _sync_directory(directory: Path) -> None:
    # As in SQLite, this is best effort: some file systems and write-only directories refuse it.
    with suppress(OSError):
        _sync_path(directory)


def _sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _acquire_writer_lock(directory: Path) -> AbstractContextManager[object]:
    if not os.access(directory, os.W_OK):
        raise UserError(
            f"{directory} is read-only for this user, and the store has to be written or "
            "upgraded. Change its permissions, or copy it to a writable directory."
        )
    try:
        return filelock.FileLock(directory / "writer.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise StoreLockedError(
            f"Another hubbub is writing to {directory}, which stays locked until it stops.",
            Hint.DATA_DIRECTORY,
        ) from None


@contextmanager
def _create_store_file(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield an empty temporary database, and rename it to `path` once the caller has filled it."""
    temporary_path = _get_temporary_path(path)
    temporary_path.unlink(missing_ok=True)
    # SQLite gives the WAL the same mode, so chat stays private in a world-readable directory.
    temporary_path.touch(mode=0o600)
    try:
        with closing(sqlite3.connect(temporary_path)) as db:
            yield db
            db.execute("PRAGMA journal_mode = WAL")
        _sync_path(temporary_path)
        if path.exists():
            raise UserError(f"{path} was created by another process. Use another directory.")
        # SQLite would apply the WAL of a deleted store to the new file.
        Path(f"{path}-wal").unlink(missing_ok=True)
        temporary_path.rename(path)
        _sync_directory(path.parent)
    finally:
        temporary_path.unlink(missing_ok=True)


def _connect(path: Path) -> sqlite3.Connection:
    uri = path.absolute().as_uri()
    # Reading a WAL database creates its WAL file, unless the database is declared immutable.
    if not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists():
        uri += "?immutable=1"
    db = sqlite3.connect(uri, uri=True, timeout=_BUSY_TIMEOUT_S, isolation_level="IMMEDIATE")
    try:
        _validate_version(path, read_schema_version(db))
        # Senders are told that an event is durable once it commits, so commits wait for the disk.
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA cache_size = -65536")
        # Frequently changed index pages are then copied out of the WAL once for many commits.
        db.execute("PRAGMA wal_autocheckpoint = 1500")
    except BaseException:
        db.close()
        raise
    return db


def _validate_version(path: Path, version: int) -> None:
    if version == 0:
        raise UserError(
            f"{path} is empty or is not a hubbub store. Restore a backup, or remove the file."
        )
    if version > STORE_VERSION:
        raise UserError(
            f"{path} comes from a newer hubbub: its format version is {version}, and this one "
            f"reads up to {STORE_VERSION}. Upgrade hubbub."
        )
