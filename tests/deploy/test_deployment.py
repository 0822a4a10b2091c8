"""Tests of the Compose file, the Dockerfile and the Prometheus configuration."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

DEPLOY_DIRECTORY = Path(__file__).parents[2] / "deploy"
SECRETS = {"HUBBUB_TOKEN": "a-token-for-this-test", "GRAFANA_PASSWORD": "a-password-for-this-test"}

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="no Prometheus")
needs_compose = pytest.mark.skipif(not shutil.which("docker-compose"), reason="no docker-compose")


def run_compose_config(secrets):
    """Run `docker-compose config`, with only `secrets` set among the variables in `SECRETS`."""
    base_environment = {name: value for name, value in os.environ.items() if name not in SECRETS}
    command = [
        "docker-compose",
        "-f",
        DEPLOY_DIRECTORY / "compose.yml",
        "config",
        "--format",
        "json",
    ]
    return subprocess.run(command, env=base_environment | secrets, capture_output=True, text=True)


def test_compose_kafka_version_matches_test_broker():
    pom = ElementTree.parse(DEPLOY_DIRECTORY / "kafka/pom.xml")
    expected = pom.findtext(".//{*}dependency[{*}artifactId='kafka_2.13']/{*}version")
    assert re.findall(r"apache/kafka:(\S+)", (DEPLOY_DIRECTORY / "compose.yml").read_text()) == [
        expected
    ]


def test_dockerfile_stages_use_required_python_version():
    project = tomllib.loads((DEPLOY_DIRECTORY.parent / "pyproject.toml").read_text())["project"]
    versions = re.findall(r"FROM python:([\d.]+)", (DEPLOY_DIRECTORY / "Dockerfile").read_text())
    assert versions == [project["requires-python"].removeprefix(">=")] * 2


@needs_promtool
def test_prometheus_config_is_valid_and_rule_tests_pass():
    config_path = DEPLOY_DIRECTORY / "prometheus/prometheus.yml"
    tests_path = Path(__file__).with_name("rules_test.yml")
    for arguments in (
        ["check", "config", "--syntax-only", config_path],
        ["test", "rules", tests_path],
    ):
        assert subprocess.run(["promtool", *arguments]).returncode == 0


@needs_compose
def test_compose_publishes_on_loopback_only():
    services = json.loads(run_compose_config(SECRETS).stdout)["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert services["worker"]["deploy"]["replicas"] == 2


@needs_compose
@pytest.mark.parametrize("missing_secret", SECRETS)
def test_compose_has_no_default_secret(missing_secret):
    result = run_compose_config(
        {name: value for name, value in SECRETS.items() if name != missing_secret}
    )
    assert result.returncode
    assert missing_secret in result.stderr


@needs_compose
@pytest.mark.parametrize("service", ["worker", "simulator", "console"])
def test_compose_command_uses_valid_options(service, hubbub):
    command = json.loads(run_compose_config(SECRETS).stdout)["services"][service]["command"]
    assert hubbub(*command, "--help").stdout.startswith(f"Usage: hubbub {command[0]}")
