"""Each fault mends what it broke. One that takes a worker away returns the seconds to take over."""

import shutil
import signal
import time

import redis

OUTAGE_S = 12  # Longer than a worker's session, and than every request's timeout but Redis's.


def _victim(run, chance):
    return run.workers.pop(chance.randrange(len(run.workers)))


def _redis(run):
    return redis.Redis.from_url(run.service.redis_url)


def _outage(run, daemons, seconds=OUTAGE_S):
    for daemon in daemons:
        daemon.stop(abruptly=True)
    time.sleep(seconds)
    run.servers.start()


def worker_killed(run, chance):
    since = time.monotonic()
    _victim(run, chance).kill()
    takeover_s = run.takeover_s(since)
    run.add_worker()
    return takeover_s


def worker_frozen_then_woken(run, chance):
    since, worker = time.monotonic(), chance.choice(run.workers)
    worker.process.send_signal(signal.SIGSTOP)
    takeover_s = run.takeover_s(since)
    worker.process.send_signal(signal.SIGCONT)
    return takeover_s


def scaled_up_and_down(run, chance):
    run.add_worker()
    run.add_worker()
    run.wait_ready()
    since, leaving = time.monotonic(), [_victim(run, chance) for _ in range(2)]
    for worker in leaving:
        worker.process.terminate()
    assert [worker.process.wait(30) for worker in leaving] == [0, 0]
    return run.takeover_s(since)


def rolling_restart(run, _):
    for _ in range(len(run.workers)):
        run.add_worker().wait_ready()
        since = time.monotonic()
        assert run.workers.pop(0).terminate() == 0
    return run.takeover_s(since)


def broker_killed(run, chance):
    _outage(run, [chance.choice(run.servers.nodes).kafka], 2 * OUTAGE_S)


def all_of_kafka_away(run, _):
    _outage(run, [node.kafka for node in run.servers.nodes])


def redis_restarted(run, _):
    _outage(run, [run.servers.stack.redis], 3)


def redis_flushed(run, _):
    _redis(run).flushall()


def redis_rolled_back(run, _):
    files = run.servers.stack.redis.folder / "appendonlydir"
    snapshot = shutil.copytree(files, run.service.folder / f"snapshot-{time.monotonic()}")
    time.sleep(6)
    run.servers.stack.redis.stop(abruptly=True)
    shutil.rmtree(files)
    shutil.move(snapshot, files)
    run.servers.start()


def triton_killed(run, _):
    _outage(run, [run.servers.stack.triton], 5)


def worker_killed_while_triton_is_away(run, chance):
    """Then it is sure to have a batch in hand."""
    run.servers.stack.triton.stop(abruptly=True)
    time.sleep(5)
    _victim(run, chance).kill()
    run.servers.start()
    run.add_worker()


def deliverer_killed(run, _):
    run.deliverer.kill()
    run.deliverer.start()


FAULTS = [
    worker_killed,
    worker_frozen_then_woken,
    scaled_up_and_down,
    rolling_restart,
    broker_killed,
    all_of_kafka_away,
    redis_restarted,
    redis_flushed,
    redis_rolled_back,
    triton_killed,
    worker_killed_while_triton_is_away,
    deliverer_killed,
]
