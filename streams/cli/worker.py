"""`hubbub worker`: runs the monitor as Faust agents on Kafka."""

from functools import partial
from typing import Annotated

import typer

from streams.app.settings import load_settings
from streams.cli import options
lazy from streams.app.worker import run_worker
lazy from streams.runtime.kafka.cluster import KafkaCluster
lazy from streams.runtime.kafka.topics import open_topics
lazy from streams.web.server import open_metrics_server


def start_worker(
    kafka_address: Annotated[
        str, typer.Option("--kafka", metavar="HOST:PORT", help="The Kafka broker to work for.")
    ],
    port: Annotated[
        int | None,
        typer.Option("--port", min=0, max=65535, help="Serve metrics and health on this port."),
    ] = None,
    host: options.Host = options.DEFAULT_HOST,
    settings_path: options.SettingsPath = None,
) -> None:
    """Process events from Kafka. Several workers share the communities between them."""
    settings = load_settings(settings_path)
    cluster = KafkaCluster(kafka_address, settings.kafka)
    with cluster.translate_errors():
        # A wrong `kafka_address` fails here, before the slow import of Faust and the models.
        topics = open_topics(cluster)
        open_server = None if port is None else partial(open_metrics_server, host, port)
        run_worker(cluster, topics, settings, settings_path, open_server)
