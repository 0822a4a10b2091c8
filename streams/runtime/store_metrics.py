"""Metrics that are read from the store at each scrape."""

from collections.abc import Collection, Iterator
from pathlib import Path

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streams.store.alerts import AlertFilter, count_alerts
from streams.store.database import open_store
from streams.store.deliveries import DeliveryStatus, list_delivery_statuses


class StoreMetrics(Collector):
    """Exports the number of open alerts, and the delivery status of each of `destinations`."""

    def __init__(self, data_directory: Path, destinations: Collection[str]) -> None:
        self._data_directory = data_directory
        self._destinations = destinations

    def collect(self) -> Iterator[Metric]:
        with open_store(self._data_directory) as db:
            open_alert_count = count_alerts(db, AlertFilter(only_open=True))
            statuses = {status.destination: status for status in list_delivery_statuses(db)}
        labels = ["destination"]
        messages = CounterMetricFamily(
            "hubbub_deliveries",
            "Messages sent, or permanently refused.",
            labels=[*labels, "outcome"],
        )
        pending = GaugeMetricFamily(
            "hubbub_deliveries_waiting", "Alerts pending delivery.", labels=labels
        )
        failing = GaugeMetricFamily(
            "hubbub_destination_failing", "1 if the last request failed.", labels=labels
        )
        for name in self._destinations:
            status = statuses.get(name) or DeliveryStatus(name, 0, 0, 0, None)
            messages.add_metric([name, "sent"], status.sent)
            messages.add_metric([name, "refused"], status.refused)
            pending.add_metric([name], status.waiting)
            failing.add_metric([name], status.problem is not None)
        yield GaugeMetricFamily("hubbub_open_alerts", "Alerts that are open.", open_alert_count)
        yield from (messages, pending, failing)
