"""Prometheus gauges that are computed on each scrape, so that they change during a stall."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector


@dataclass(frozen=True)
class ConsumerLagCollector(Collector):
    # By topic and partition.
    get_lags: Callable[[], Mapping[tuple[str, int], int]]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauge = GaugeMetricFamily(
            "hubbub_consumer_lag_records",
            "Unprocessed Kafka records, up to the end offset at the last fetch.",
            labels=["topic", "partition"],
        )
        for (topic, partition), record_count in self.get_lags().items():
            gauge.add_metric([topic, str(partition)], max(record_count, 0))
        yield gauge


@dataclass(frozen=True)
class SnapshotAgeCollector(Collector):
    # By partition.
    get_ages_s: Callable[[], Mapping[int, float]]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauge = GaugeMetricFamily(
            "hubbub_snapshot_age_seconds",
            "Age of the oldest change that is in no snapshot. 0 when everything is saved.",
            labels=["partition"],
        )
        for partition, age_s in self.get_ages_s().items():
            gauge.add_metric([str(partition)], age_s)
        yield gauge
