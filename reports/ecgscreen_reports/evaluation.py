"""An evaluation as one page that loads nothing from outside."""

from collections.abc import Mapping
from typing import Any

from ecgscreen_reports import plots
from ecgscreen_reports.pages import render


def _groups_with_auc(figures: Mapping[str, Any]) -> dict[str, Any]:
    subgroups = {f"{each['trait']}: {each['level']}": each for each in figures["subgroups"]}
    groups = figures["kinds"] | subgroups
    return {name: group for name, group in groups.items() if group["auc"] is not None}


def evaluation_page(metrics: Mapping[str, Any]) -> str:
    return render("evaluation.html", m=metrics, plots=plots, groups_with_auc=_groups_with_auc)
