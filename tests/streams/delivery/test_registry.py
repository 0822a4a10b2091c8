import msgspec
import pytest

from streams.delivery.payloads import DetailLevel
from streams.delivery.registry import SERVICE_NAMES, load_notifier
from streams.delivery.settings import Destination
from tests.support.alerts import make_alert


@pytest.mark.parametrize("service", SERVICE_NAMES)
def test_registered_service_is_valid_in_settings_and_builds_payload(service):
    destination = msgspec.convert({"service": service, "url_env": "UNUSED"}, Destination)

    payload = load_notifier(destination.service).build_payload(
        make_alert(), False, DetailLevel.FULL
    )

    assert b"free coins" in msgspec.json.encode(payload)


def test_unregistered_service_is_invalid_in_settings():
    with pytest.raises(msgspec.ValidationError, match="pager"):
        msgspec.convert({"service": "pager", "url_env": "UNUSED"}, Destination)
