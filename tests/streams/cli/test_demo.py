from tests.support.processes import run_service, wait_until


def test_demo_prints_chat_and_creates_no_files_in_the_working_directory(tmp_path):
    with run_service(tmp_path, "demo", "--speed", "50") as demo:
        wait_until(lambda: demo.read_output().count("\n") > 30)
        assert 'hubbub_conversations_total{community="demo"' in demo.request("/metrics")[1]
    assert [path.name for path in tmp_path.iterdir()] == ["service.log"]
