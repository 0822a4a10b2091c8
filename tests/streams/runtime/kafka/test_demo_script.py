import os
import re
import subprocess

from tests.support.kafka_broker import require_java_and_maven
from tests.support.kafka_harness import DEPLOY_DIRECTORY, is_listening
from tests.support.processes import wait_until


def test_demo_kafka_starts_own_broker_and_cleans_up(tmp_path):
    require_java_and_maven()
    log_path, temporary_directory = tmp_path / "demo.log", tmp_path / "temporary"
    temporary_directory.mkdir()
    with (
        log_path.open("w") as output,
        subprocess.Popen(
            [DEPLOY_DIRECTORY / "demo-kafka", "--port", "0"],
            env=os.environ | {"TMPDIR": str(temporary_directory), "PYTHONUNBUFFERED": "1"},
            stdout=output,
            stderr=output,
        ) as demo,
    ):

        def has_printed_chat():
            assert demo.poll() is None, log_path.read_text()
            return re.search(r"^\d\d:\d\d", log_path.read_text(), re.MULTILINE)

        try:
            wait_until(has_printed_chat)
        finally:
            demo.terminate()
    assert demo.returncode == 0
    assert "Traceback" not in log_path.read_text()
    assert list(temporary_directory.iterdir()) == []
    port = int(re.search(r"Starting Kafka on 127.0.0.1:(\d+)", log_path.read_text()).group(1))
    assert not is_listening(port)
