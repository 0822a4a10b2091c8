import subprocess
import uuid
from contextlib import ExitStack
from typing import NamedTuple

import pytest

from streams.runtime.checkpointing import DEFAULT_CHECKPOINT_LIMITS
from streams.store.database import open_store_exclusive
from tests.streams.runtime.kafka.manual_worker import ManualWorker
from tests.support.kafka_broker import KafkaPipeline, require_java_and_maven
from tests.support.kafka_harness import Broker, find_free_ports


class BrokerEndpoints(NamedTuple):
    address: str
    secure_address: str
    # The settings that `secure_address` needs.
    credentials: dict


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """Start one broker for all tests, with a second listener that requires TLS and SASL."""
    require_java_and_maven()
    directory = tmp_path_factory.mktemp("broker")
    keystore, certificate, password = directory / "keys.p12", directory / "ca.pem", uuid.uuid4().hex
    keytool = ["keytool", "-keystore", keystore, "-storepass", password]
    for arguments in (
        ["-genkeypair", "-keyalg", "EC", "-dname", "CN=broker", "-ext", "SAN=ip:127.0.0.1"],
        ["-exportcert", "-rfc", "-file", certificate],
    ):
        subprocess.run(keytool + arguments, check=True, capture_output=True)
    plain_port, secure_port, controller_port = find_free_ports(3)
    with Broker(
        directory,
        plain_port,
        f"listeners=PLAINTEXT://127.0.0.1:{plain_port},SASL_SSL://127.0.0.1:{secure_port},"
        f"CONTROLLER://127.0.0.1:{controller_port}",
        f"controller.quorum.voters=1@127.0.0.1:{controller_port}",
        # Kafka's default, which `start` turns off.
        "auto.create.topics.enable=true",
        f"ssl.keystore.location={keystore}",
        f"ssl.keystore.password={password}",
        "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config="
        "org.apache.kafka.common.security.scram.ScramLoginModule required;",
        "listener.name.sasl_ssl.plain.sasl.jaas.config="
        f'org.apache.kafka.common.security.plain.PlainLoginModule required user_wren="{password}";',
    ) as running_broker:
        sasl_settings = {"sasl_username": "wren", "sasl_password": password}
        yield BrokerEndpoints(
            running_broker.address,
            f"127.0.0.1:{secure_port}",
            {"tls_ca_file": str(certificate), **sasl_settings},
        )


@pytest.fixture
def create_pipeline(broker, tmp_path):
    with ExitStack() as stack:

        def create_and_register(address=broker.address, **settings):
            defaults = {"partitions": 2, "session_timeout_s": 6}
            return stack.enter_context(KafkaPipeline(address, tmp_path, **defaults | settings))

        yield create_and_register


@pytest.fixture
def pipeline(create_pipeline):
    return create_pipeline()


@pytest.fixture
def db(tmp_path):
    with open_store_exclusive(tmp_path / "recorded") as connection:
        yield connection


@pytest.fixture
def create_worker():
    with ExitStack() as stack:

        def create_and_assign(
            pipeline, partitions=(0,), limits=DEFAULT_CHECKPOINT_LIMITS, **kafka_overrides
        ):
            worker = ManualWorker(pipeline, stack, limits, **kafka_overrides)
            stack.callback(worker.wait_for_checkpoint)
            worker.assignment.assign_partitions(partitions)
            return worker

        yield create_and_assign


@pytest.fixture
def single_pipeline(create_pipeline):
    """Return a pipeline with one partition."""
    return create_pipeline(partitions=1)
