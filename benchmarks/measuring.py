"""`measure` against NeuroKit2, cardiologists and GE, and the check for swapped arms."""

import os
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import ecgscreen
from benchmarks import ge_matrix, ludb
from benchmarks.timing import report, side_by_side
from ecgscreen import Ecg
from ecgscreen.errors import InputError, Reason
from ecgscreen.signal.electrodes import arms_swapped
from ecgscreen.signal.normalise import normalise
from ecgscreen.signal.quality import check_quality
from ecgscreen_training.cohort.findings import Findings

COHORTS = ("chapman-shaoxing/records", "mimic-iv-demo/ecg", "ludb")
TIMED_ECGS = 10


def with_arms_swapped(ecg: Ecg) -> Ecg:
    """Exactly what the cart would have recorded."""
    leads = ecg.microvolts[[0, 2, 1, 4, 3, *range(5, 12)]]
    leads[0] *= -1
    return replace(ecg, microvolts=leads)


def _neurokit(ecg: Ecg) -> None:
    """Beats and wave boundaries alone, which is less than its `ecg_process` does."""
    import neurokit2

    for lead in ecg.microvolts / 1000:
        clean = neurokit2.ecg_clean(lead, ecg.sample_rate_hz)
        _, peaks = neurokit2.ecg_peaks(clean, ecg.sample_rate_hz)
        neurokit2.ecg_delineate(clean, peaks, ecg.sample_rate_hz)


def compare(data: Path) -> None:
    """Takes its process down to one core."""
    from threadpoolctl import threadpool_limits

    warnings.simplefilter("ignore")
    threadpool_limits(1)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    everyone = list(map(ecgscreen.read, sorted((data / COHORTS[0]).glob("*.hea"))[:200]))
    ecgs = everyone[:TIMED_ECGS]
    print("Measuring a real ECG on one core (ours, NeuroKit2 on 12 leads, ratio)")
    seconds = side_by_side(
        lambda: list(map(ecgscreen.measure, ecgs)), lambda: list(map(_neurokit, ecgs)), rounds=3
    )
    report(f"{len(ecgs)} ECGs", *(each / len(ecgs) for each in seconds))
    fastest_heart = max(everyone, key=lambda ecg: len(ecgscreen.measure(ecg).waves))
    swapped = with_arms_swapped(ecgs[1]).microvolts
    alone = {
        f"the fastest heart of {len(everyone)}": lambda: ecgscreen.measure(fastest_heart),
        "the check for swapped arms, in full": lambda: arms_swapped(swapped, 500),
    }
    for name, each in zip(alone, side_by_side(*alone.values(), rounds=25), strict=True):
        print(f"  {name:<44}{each * 1000:8.2f} ms", flush=True)


def _verdict(ecg: Ecg) -> Reason | None:
    try:
        check_quality(ecg)
    except InputError as error:
        return error.reason
    return None


def _show_rhythms(chapman: Path) -> None:
    rows = pd.read_csv(chapman / "labels.csv")
    ecgs = (ecgscreen.read(chapman / record) for record in rows.record)
    found = pd.Series([Findings.of(normalise(ecg)).rhythm for ecg in ecgs], name="found")
    labelled = rows.diagnoses.str.extract(r"\b(AFIB|AF|S[BRT])\b")[0].str.replace(
        "S.", "sinus", regex=True
    )
    print(f"Rhythms in Chapman-Shaoxing, where AF is flutter\n{pd.crosstab(labelled, found)}")


def show_accuracy(data: Path) -> None:
    for half, headers in ludb.halves(data / "ludb").items():
        found = ludb.accuracy([(ludb.in_microvolts(h), ludb.reference(h)) for h in headers])
        print(
            f"LUDB, the {half} half: {len(headers)} records, {found.beats} beats, "
            f"sensitivity {found.sensitivity:.2%}, precision {found.precision:.2%}"
        )
        for name, error in found.errors.items():
            print(
                f"  {name:<8}mean {error.mean:+5.1f}, SD {error.sd:4.1f}; {error.records} marked, "
                f"{error.missed} of them missed; {error.extra} measured though not marked"
            )
    files = sorted(data.glob("vendor-files/muse/v9*"))
    for name, together in ge_matrix.correlations(files).items():
        lowest = np.min([ge_matrix.correlations([file])[name] for file in files])
        print(f"Against GE, {name}: r = {together:.4f}; in the worst file {lowest:.4f}")
    _show_rhythms(data / "chapman-shaoxing")
    for cohort in COHORTS:
        verdicts: Counter[Reason | None] = Counter()
        caught = 0
        for ecg in map(ecgscreen.read, (data / cohort).rglob("*.hea")):
            verdicts[verdict := _verdict(ecg)] += 1
            caught += not verdict and _verdict(with_arms_swapped(ecg)) is not None
        print(
            f"The gate on {cohort}: passes {verdicts[None]} of {verdicts.total()}, stops "
            f"{verdicts[Reason.SWAPPED_ELECTRODES]} as swapped, and catches {caught} of those "
            "that it passes once they are swapped"
        )
