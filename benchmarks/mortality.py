"""The mortality commands on a table of the paper's size, and on a tenth of it."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import watch
from ecgscreen.archive.key import write_key
from ecgscreen.signal.measure import PARAMETERS

PAPERS_PATIENTS = 12_837
FACTORS = 40


def simulated_table(patients: int, deaths: int, signal: float = 1, seed: int = 0) -> pd.DataFrame:
    """The parameters share factors, as an ECG's do, and the first factor carries the risk."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(patients, FACTORS))
    own = rng.normal(size=(patients, len(PARAMETERS))) * rng.uniform(0.2, 2, len(PARAMETERS))
    values = 8 * (factors[:, np.arange(len(PARAMETERS)) % FACTORS] + own)
    table = pd.DataFrame(values.round(1), columns=PARAMETERS).mask(rng.random(own.shape) < 0.02)
    table[["pr_ms", "qrs_ms", "qtc_ms"]] += [160, 120, 420]
    died = (
        pd.Series(signal * factors[:, 0] + rng.normal(size=patients)).rank(ascending=False)
        <= deaths
    )
    known = {
        "patient_id": [f"p{number}" for number in range(patients)],
        "age": 60,
        "died": died,
        "followup_days": rng.integers(1, 1096, patients),
        "cause_of_death": np.where(rng.random(patients) < 0.42, "cardiovascular", "other"),
    }
    return pd.concat([pd.DataFrame(known), table], axis=1)


def measure(scratch: Path) -> None:
    write_key(key := scratch / "mortality.key")
    for patients, deaths in (
        (PAPERS_PATIENTS // 10, 55),
        (PAPERS_PATIENTS, 55),
        (PAPERS_PATIENTS, 2500),
    ):
        print(f"  With {deaths} deaths", flush=True)
        folder = scratch / f"mortality-{patients}-{deaths}"
        folder.mkdir()
        simulated_table(patients, deaths).to_csv(table := folder / "table.csv", index=False)
        source = [f"--measurements={table}", f"--key-file={key}"]
        cohort, models = folder / "cohort", f"--models={folder / 'models'}"
        watch("cohort mortality", patients, "cohort", "mortality", *source, "--out", cohort)
        watch("train, both kinds of death", patients, "train", cohort, models)
        watch("evaluate", patients, "evaluate", cohort, models, "--out", folder)
