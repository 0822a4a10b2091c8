"""Erases a user, or all data older than a cutoff, from the store.

An erased event keeps its row, with only its key and timestamp, so that replaying the same log does
not restore it. Deleted values remain in SQLite's free pages and WAL until the store is vacuumed.
"""

from streams.store.erasure.forget import apply_forgets, is_forget_applied
from streams.store.erasure.retention import erase_expired_data, find_expiries, list_expired_users
from streams.store.erasure.vacuum import is_vacuumed, request_vacuum, vacuum_store

__all__ = [
    "apply_forgets",
    "erase_expired_data",
    "find_expiries",
    "is_forget_applied",
    "is_vacuumed",
    "list_expired_users",
    "request_vacuum",
    "vacuum_store",
]
