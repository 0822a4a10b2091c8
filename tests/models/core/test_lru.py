from models.core.lru import GenerationalLru, put_newest


def test_put_newest_enforces_max_size_and_keeps_reinserted_key():
    table = {}
    for key in range(1, 1000):
        put_newest(table, 0, "in use", max_size=20)
        put_newest(table, key, "once", max_size=20)
        assert 0 in table
        assert len(table) <= 20
    assert set(range(986, 1000)) <= table.keys()


def test_generational_lru_evicts_least_recently_used():
    table = GenerationalLru()
    for index in range(20):
        table.get_or_create("wren", list).append(index)
        table.get_or_create(f"guest{index}", list)
        table.enforce_limits(4)
    assert table.get("wren") == list(range(20))
    assert "guest19" in table and sum(f"guest{index}" in table for index in range(20)) <= 3
    assert table.pop("wren") and "wren" not in table
