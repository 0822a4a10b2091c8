import pytest
from kafka import KafkaAdminClient
from kafka.errors import PolicyViolationError

from streams.core.errors import UserError
from streams.runtime.kafka.topics import open_topics


@pytest.mark.parametrize(
    ("suffix", "policy"),
    [
        ("snapshots", "delete"),
        ("snapshots", "compact,delete"),
        ("events", "compact"),
        ("results", "compact,delete"),
    ],
)
def test_open_topics_rejects_cleanup_policy_that_loses_records(pipeline, suffix, policy):
    pipeline.set_cleanup_policy(getattr(pipeline.topics, suffix), policy)
    with pytest.raises(UserError, match=rf"\.{suffix} has cleanup.policy={policy}, expected"):
        open_topics(pipeline.cluster)


def install_policy(monkeypatch, find_violation):
    """Simulate a broker whose creation policy returns `find_violation(configs)`."""
    create_topics = KafkaAdminClient.create_topics

    def create_topics_with_policy(admin, topics, **options):
        (topic_spec,) = topics.values()
        if message := find_violation(topic_spec["configs"]):
            return {
                "topics": [{"error_code": PolicyViolationError.errno, "error_message": message}]
            }
        return create_topics(admin, topics, **options)

    monkeypatch.setattr(KafkaAdminClient, "create_topics", create_topics_with_policy)


def test_open_topics_adjusts_configs_to_broker_policy(create_pipeline, monkeypatch):
    def find_violation(configs):
        assert int(configs.get("segment.bytes", 2**30)) >= 50 * 2**20
        if int(configs["segment.ms"]) < 14_400_000:
            return (
                f"Config property 'segment.ms' with value '{configs['segment.ms']}' is lower than "
                "the minimum allowed value of 14400000."
            )
        if "min.cleanable.dirty.ratio" in configs:
            return "Config property 'min.cleanable.dirty.ratio' is disallowed."
        return None

    install_policy(monkeypatch, find_violation)
    pipeline = create_pipeline()
    keys = "segment.ms", "min.cleanable.dirty.ratio", "cleanup.policy"
    values = [pipeline.get_config(pipeline.topics.snapshots, key) for key in keys]
    assert values == ["14400000", "0.5", "compact"]


def test_open_topics_never_adjusts_retention_to_broker_policy(create_pipeline, monkeypatch):
    install_policy(monkeypatch, lambda _: "retention.ms is below the limit of 999999999999")
    with pytest.raises(PolicyViolationError, match=r"retention\.ms"):
        create_pipeline()
