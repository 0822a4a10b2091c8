from models.core.events import encode_events
from tests.streams.app.test_reloading import rewrite_and_reload
from tests.support.events import make_event
from tests.support.processes import run_service


def test_kafka_runtime_reopens_when_serve_reloads_retention(pipeline, tmp_path):
    config = tmp_path / "serve.toml"
    config.write_text(f'[kafka]\nprefix = "{pipeline.settings.kafka.prefix}"\n')
    with run_service(tmp_path, "serve", "--kafka", pipeline.address, "--config", config) as service:
        text = config.read_text() + "[store]\nretention_days = 7"
        rewrite_and_reload(service, config, text, "Changed: store.retention_days.")
        assert service.post_events(encode_events([make_event(1)]))[0] == 200
        assert service.request("/metrics")[1].count("# TYPE hubbub_consumer_lag_records ") == 1
