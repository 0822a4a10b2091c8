"""python -m benchmarks.topics COMMAND ARGS. The baselines require `pip install -e '.[bench]'`."""

import typer

from benchmarks.topics.coherence import measure_coherence
from benchmarks.topics.planted import measure_topic_recovery
from benchmarks.topics.purity import measure_purity
from benchmarks.topics.tags import measure_tag_prediction

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
app.command("tags")(measure_tag_prediction)
app.command("coherence")(measure_coherence)
app.command("planted")(measure_topic_recovery)
app.command("purity")(measure_purity)

app()
