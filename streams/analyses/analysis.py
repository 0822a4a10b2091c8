"""The `Analysis` type, which computes, stores and loads a named result."""

import sqlite3
from collections.abc import Callable
from typing import NamedTuple

from streams.analyses.settings import AnalysisConfig
from streams.core.errors import UserError
from streams.store.analyses import (
    AnalysisAge,
    compute_revision,
    load_analysis_with_age,
    save_analysis,
)


class Analysis(NamedTuple):
    """A batch job whose result, the return value of `run`, is stored under `name`.

    `run` is a module-level function, so that it can be pickled for a child process. Its module
    imports numba and other large libraries lazily, so that queries start quickly.
    """

    name: str
    run: Callable[[sqlite3.Connection, str, AnalysisConfig], object]

    def refresh_result(
        self, db: sqlite3.Connection, community: str, settings: AnalysisConfig
    ) -> None:
        """Run the analysis on `community`, and store the result.

        The revision is read first, so posts that arrive during the run make the result stale.
        """
        revision = compute_revision(db, community)
        save_analysis(db, community, self.name, self.run(db, community, settings), revision)

    def load_result[ResultT](
        self, db: sqlite3.Connection, community: str, result_type: type[ResultT]
    ) -> tuple[ResultT, AnalysisAge] | None:
        """Return the stored result and its age, even if it is stale, or None if there is none."""
        return load_analysis_with_age(db, community, self.name, result_type)

    def load_or_refresh_result[ResultT](
        self,
        db: sqlite3.Connection,
        community: str,
        settings: AnalysisConfig,
        result_type: type[ResultT],
        is_reusable: Callable[[ResultT, AnalysisAge], bool] = lambda _, age: age.current,
    ) -> tuple[ResultT, AnalysisAge]:
        """Return the stored result if `is_reusable` accepts it, or else compute a new one."""
        stored = self.load_result(db, community, result_type)
        if stored and is_reusable(*stored):
            return stored
        self.refresh_result(db, community, settings)
        if refreshed := self.load_result(db, community, result_type):
            return refreshed
        raise UserError("Posts were erased while they were being analysed. Try again.")
