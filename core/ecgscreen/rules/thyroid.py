"""What a thyroid result proves. None means that a censored value proves neither."""

from ecgscreen.events.facts import LabResult
from ecgscreen.events.outputs import Label
from ecgscreen.rules.policy import Policy

PMOL_L_PER_NG_DL = 12.87


def in_ng_dl(pmol_l: float) -> float:
    return round(pmol_l / PMOL_L_PER_NG_DL, 6)


def at_most(result: LabResult, limit: float) -> bool | None:
    value = result.value
    if value is None:
        return None
    match result.comparator:
        case "<" | "<=":
            return True if value <= limit else None
        case ">":
            return False if value >= limit else None
        case ">=":
            return False if value > limit else None
    return value <= limit


def under(result: LabResult, limit: float) -> bool | None:
    """As `at_most`, but a value on the limit is not under it."""
    if result.value != limit or result.comparator in ("<", ">"):
        return at_most(result, limit)
    return None if result.comparator == "<=" else False


def is_low(tsh: LabResult, policy: Policy) -> bool | None:
    # A lower limit of 0 is a placeholder: nothing could be low.
    return under(tsh, tsh.reference_low) if tsh.reference_low else at_most(tsh, policy.low_tsh)


def is_high(tsh: LabResult, policy: Policy) -> bool:
    return at_most(tsh, tsh.reference_high or policy.high_tsh) is False


def is_overt(ft4: LabResult, policy: Policy) -> bool | None:
    # 22.9 pmol/L is a little under 1.78 ng/dL, so each unit has its own cut-off.
    limit = in_ng_dl(policy.overt_ft4_pmol_l) if ft4.molar else policy.overt_ft4_ng_dl
    below = under(ft4, limit)
    return None if below is None else not below


def label(tsh: LabResult, ft4: LabResult | None, policy: Policy) -> Label:
    if not at_most(tsh, policy.ht_tsh):
        return "not_ht"
    if ft4 is None:
        return "ht"
    return "overt" if is_overt(ft4, policy) else "subclinical"
