import os

from ecgscreen_serving import parallel


def test_processes_keep_the_order_and_run_only_a_little_ahead(monkeypatch):
    monkeypatch.setattr(parallel, "usable_cores", lambda: 2)
    items = iter(range(-1000, 0))
    results = parallel.parallel_map(abs, items, 1000)
    assert next(results) == 1000
    assert items.__length_hint__() > 800
    assert list(results) == list(range(999, 0, -1))


def test_one_allowed_core_starts_no_process(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {3}, raising=False)
    assert set(parallel.parallel_map(lambda _: os.getpid(), range(1000), 1000)) == {os.getpid()}
