"""A mortality cohort from a table, and its bundles."""

from benchmarks.mortality import simulated_table
from ecgscreen_serving.bundle import list_bundles
from tests.support.run import cli
from tests.support.study import keyed


def table_cohort(folder, table, *options, status=0):
    """`table` is a frame, or the text of a file."""
    text = table if isinstance(table, str) else table.to_csv(index=False)
    (folder / "table.csv").write_text(text)
    source = ["--measurements", folder / "table.csv", *keyed(folder)]
    return cli("cohort", "mortality", *source, "--out", folder / "cohort", *options, status=status)


def trained(folder, models, *options):
    """The bundles of all-cause and of cardiovascular death."""
    table_cohort(folder, simulated_table(300, 60, signal=3), *options)
    cli("train", folder / "cohort", "--models", models)
    return [each for each in list_bundles(models) if each.card.is_mortality]
