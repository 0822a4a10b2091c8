import socket

import msgspec
import pytest

from streams.app.settings import Settings
from streams.cli.hints import append_advice
from streams.core.errors import UserError
from streams.runtime.kafka import retry
from streams.runtime.kafka.cluster import PASSWORD_VARIABLE, KafkaCluster
from streams.runtime.kafka.settings import KafkaSettings
from streams.runtime.kafka.topics import open_topics
from tests.support.processes import wait_until


@pytest.fixture(autouse=True)
def clear_password_variable(monkeypatch):
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)


def get_connection_error(address, **settings):
    with pytest.raises(UserError) as error_info:
        cluster = KafkaCluster(address, KafkaSettings(**settings), connect_timeout_s=2)
        with cluster.translate_errors():
            open_topics(cluster)
    return append_advice(str(error_info.value), error_info.value.hint)


@pytest.mark.parametrize("is_listening", [False, True])
def test_open_topics_names_unreachable_address(is_listening):
    with socket.socket() as silent_socket:
        silent_socket.bind(("127.0.0.1", 0))
        if is_listening:
            silent_socket.listen()
        address = f"127.0.0.1:{silent_socket.getsockname()[1]}"
        assert f"Cannot reach Kafka at {address}" in get_connection_error(address)


@pytest.mark.parametrize("address", ["localhost", "localhost:99999", "wren:hush@localhost:1"])
def test_cluster_rejects_malformed_address_without_echoing_it(address):
    message = get_connection_error(address)
    assert "HOST:PORT" in message
    assert address not in message


def test_cluster_reports_wrong_password_without_echoing_it(broker):
    message = get_connection_error(
        broker.secure_address, **broker.credentials | {"sasl_password": "hush"}
    )
    assert "Invalid username or password" in message or "disconnected" in message
    assert "hush" not in message


def test_cluster_rejects_untrusted_certificate(broker):
    message = get_connection_error(
        broker.secure_address, **broker.credentials | {"tls_ca_file": None}
    )
    assert "certificate" in message


def test_watch_for_outages_logs_outage_and_recovery(broker, caplog):
    caplog.set_level("INFO", retry.__name__)
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        cluster = KafkaCluster(
            f"127.0.0.1:{closed_socket.getsockname()[1]}", KafkaSettings(), connect_timeout_s=2
        )
        with retry.watch_for_outages(cluster, probe_interval_s=0.05) as outage_event:
            wait_until(lambda: "Retrying" in caplog.text)
            assert outage_event.is_set()
            cluster.client_options["bootstrap_servers"] = [broker.address]
            wait_until(lambda: "is reachable again" in caplog.text)
            assert not outage_event.is_set()


def test_cluster_names_missing_certificate_file(tmp_path):
    path = str(tmp_path / "ca.pem")
    assert path in get_connection_error("127.0.0.1:1", tls_ca_file=path)


def test_cluster_reads_password_from_environment_and_enables_tls(monkeypatch):
    assert PASSWORD_VARIABLE in get_connection_error("127.0.0.1:1", sasl_username="wren")
    monkeypatch.setenv(PASSWORD_VARIABLE, "hush")
    options = KafkaCluster("127.0.0.1:1", KafkaSettings(sasl_username="wren")).client_options
    assert (options["security_protocol"], options["sasl_plain_password"]) == ("SASL_SSL", "hush")


def test_settings_repr_omits_password():
    sasl_settings = {"sasl_username": "wren", "sasl_password": "hush"}
    assert "hush" not in repr(msgspec.convert({"kafka": sasl_settings}, Settings))
