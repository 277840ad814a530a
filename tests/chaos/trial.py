"""Sends one hospital through the service undisturbed, and then through faults."""

import random
import time
from collections import Counter
from dataclasses import dataclass

from ecgscreen_serving.bundle import DEMO_BUNDLES
from tests.chaos import hospital, judge
from tests.chaos.run import started

TAKEOVER_LIMIT_S = 20
TRICKLE_S = 15


@dataclass
class Verdict:
    outcome: judge.Outcome
    faults: Counter
    takeovers_s: list[float]


class Trial:
    def __init__(self, servers, folder, ecgs, seed):
        self.servers, self.folder, self.seed = servers, folder, seed
        self.traffic = hospital.traffic(ecgs, seed)
        self.traffic.flow += hospital.poison(self.traffic.flow, random.Random(seed))
        print("The undisturbed run", flush=True)
        with started(servers, DEMO_BUNDLES, folder / "undisturbed") as run:
            for messages in (self.traffic.known, self.traffic.flow):
                run.send(messages)
                run.drain()
            self.expected = judge.Outcome.of(run)

    def disturb(self, name, faults, program="ecgscreen_cli"):
        chance = random.Random(self.seed)
        flow = hospital.disordered(self.traffic.flow, chance)
        for message in hospital.poison(self.traffic.flow, random.Random(self.seed)):
            flow.insert(chance.randrange(len(flow)), message)
        share, takeovers_s = -(-len(flow) // len(faults)), []
        with started(self.servers, DEMO_BUNDLES, self.folder / name, program) as run:
            run.send(self.traffic.known)
            run.drain()
            for number, fault in enumerate(chance.sample(faults, len(faults))):
                start, part = time.monotonic(), flow[number * share : (number + 1) * share]
                # A burst, so that the fault meets work in hand, and the rest during it.
                run.send(part[::2])
                run.send(part[1::2], gap_s=2 * TRICKLE_S / share)
                time.sleep(chance.uniform(0.1, 1))
                takeover_s = fault(run, chance)
                run.wait_ready()
                line = f"{fault.__name__.replace('_', ' '):<36}{time.monotonic() - start:4.0f} s"
                if takeover_s:
                    takeovers_s.append(takeover_s)
                    line += f", taken over in {takeover_s:.1f} s"
                print(f"{number + 1:>2}/{len(faults)} {line}", flush=True)
            run.drain()
            outcome = judge.Outcome.of(run)
        found = judge.faults_of(outcome, self.expected, self.traffic.retired)
        found.update("slow takeovers" for each in takeovers_s if each > TAKEOVER_LIMIT_S)
        found.update(run.surprises)
        return Verdict(outcome, found, takeovers_s)
