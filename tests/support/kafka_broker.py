"""Helpers for tests that use a real Kafka broker."""

import shutil
from contextlib import closing

import pytest
from kafka import TopicPartition
from kafka.admin import ConfigResource

from tests.support.kafka_harness import KafkaHarness
from tests.support.processes import wait_until


def require_java_and_maven():
    for program in "java", "mvn":
        if not shutil.which(program):
            pytest.skip(f"a real Kafka broker needs {program}")


class KafkaPipeline(KafkaHarness):
    """One test's topics on the broker, with admin operations on them."""

    def delete_records(self, topic, partition, before):
        """Delete the records below the offset `before`, as retention does."""
        with closing(self.cluster.create_admin_client()) as admin:
            admin.delete_records({TopicPartition(topic.name, partition): before})

    def get_config(self, topic, key):
        with closing(self.cluster.create_admin_client()) as admin:
            resource = ConfigResource("TOPIC", topic.name, {key: None})
            configs = admin.describe_configs([resource], config_filter="all")
        return configs["topic"][topic.name][key]["value"]

    def set_cleanup_policy(self, topic, policy):
        with closing(self.cluster.create_admin_client()) as admin:
            admin.alter_configs([ConfigResource("TOPIC", topic.name, {"cleanup.policy": policy})])
        wait_until(lambda: self.get_config(topic, "cleanup.policy") == policy, timeout_s=20)

    def add_partitions(self, topic, partition_count):
        with closing(self.cluster.create_admin_client()) as admin:
            admin.create_partitions({topic.name: partition_count})
            wait_until(
                lambda: len(admin.describe_topics([topic.name])[0]["partitions"]) == partition_count
            )
