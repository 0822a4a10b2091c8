"""The registry of benchmark parts, keyed by their `--only` names."""

from pkgutil import resolve_name

from benchmarks.speed.context import BenchmarkContext

# Values are "module:function" strings, so that a part imports only its own dependencies.
PARTS = {
    "replay": "commands:benchmark_replay",
    "release": "against_release:benchmark_against_release",
    "commands": "commands:benchmark_basic_commands",
    "people": "commands:benchmark_user_analyses",
    "subjects": "commands:benchmark_topic_analyses",
    "simulate": "commands:benchmark_simulators",
    "convert": "convert:benchmark_formats",
    "large-logs": "convert:benchmark_large_logs",
    "http": "http:benchmark_throughput",
    "http-live": "http:benchmark_latency",
    "console": "console:benchmark_console",
    "kafka": "kafka:benchmark_against_baselines",
    "kafka-inputs": "kafka:benchmark_throughput",
    "kafka-live": "kafka:benchmark_latency",
    "models": "per_model:benchmark_models",
    "interests": "interests:benchmark_interests",
    "topic-baselines": "topic_baselines:benchmark_topic_models",
    "subgroup-baselines": "subgroup_baselines:benchmark_subgroup_discovery",
}


def run_part(name: str, context: BenchmarkContext) -> None:
    """Import the function registered as `name`, and call it with `context`."""
    resolve_name(f"{__package__}.{PARTS[name]}")(context)
