"""`make chaos`. Exits 0 only if the service loses nothing and a broken one is caught."""

import logging
import shutil
from pathlib import Path

import click

from ecgscreen_serving.bundle import bundles_to_run
from tests.chaos import faults, servers
from tests.chaos.trial import Trial
from tests.support.service import comparable

FOLDER = Path("build/chaos")


def show(verdict):
    events = verdict.outcome.events
    final = comparable(events)
    for kind in ("scores", "pairs", "alerts", "rejects"):
        print(f"  {len(final[kind])} {kind}, in {len(events[kind])} records")
    for fault, count in verdict.faults.items():
        print(f"  FAULT: {count} {fault}")


@click.command()
@click.option("--ecgs", default=5000)
@click.option("--seed", default=0)
@click.option("--rounds", default=2, help="How often each fault strikes.")
def main(ecgs, seed, rounds):
    logging.disable()
    shutil.rmtree(FOLDER, ignore_errors=True)
    with servers.running(FOLDER.absolute(), bundles_to_run(None, demo=True)) as started:
        trial = Trial(started, FOLDER, ecgs, seed)
        print("With faults, poison, duplicates and reordering")
        show(sound := trial.disturb("disturbed", faults.FAULTS * rounds))
        print("With workers that ack first, which must fail")
        kills = [faults.worker_killed_while_triton_is_away]
        show(broken := trial.disturb("broken", kills, "tests.chaos.ack_first"))
    passed = not sound.faults and broken.faults["ECG scores lost"]
    print(f"{'Passed' if passed else 'FAILED'}. The logs are in {FOLDER}.")
    raise SystemExit(0 if passed else 1)


if __name__ == "__main__":
    main()
