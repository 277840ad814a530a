"""What the EHR knows about a patient."""

from datetime import timedelta

from ecgscreen.errors import InputError, Reason
from ecgscreen.events.base import ALWAYS
from ecgscreen.events.facts import PatientUpdate, Span, Stay, Target
from ecgscreen.records.batch import Layout
from ecgscreen.records.row import MAX_LABEL_LENGTH, Row


def _update(row: Row) -> PatientUpdate:
    update = PatientUpdate(
        **row.patient(),
        conditions=row.entries("conditions"),
        drugs=row.entries("drugs"),
        deceased=row.flag("deceased"),
        opted_out=row.flag("opted_out"),
        withdrawn_ecg_ids=row.entries("withdrawn_ecg_ids"),
        withdrawn_spans=_spans(row),
        moved_to=_target(row, "moved_to"),
        merged_into=_target(row, "merged_into"),
        stays=_stays(row),
    )
    if update.moved_to and not (update.withdrawn_ecg_ids or update.withdrawn_spans):
        raise InputError(
            Reason.MISSING_VALUE, "moved_to needs withdrawn_ecg_ids or withdrawn_from."
        )
    if update.moved_to and update.moved_to.patient_key == update.patient_key:
        # A visit that moves between two accounts of one patient leaves the ECGs where they are.
        nothing = {"moved_to": None, "withdrawn_ecg_ids": (), "withdrawn_spans": ()}
        return update.model_copy(update=nothing)
    return update


def _target(row: Row, name: str) -> Target | None:
    if (patient_id := row.identifier(name)) is None:
        return None
    site = row.text("target_site") or row.text("site")
    if (key := row.site.key_of(patient_id, site)) is None:
        raise InputError(Reason.BAD_VALUE, f"{name} is a placeholder.")
    return Target(patient_id=patient_id, patient_key=key)


def _spans(row: Row) -> tuple[Span, ...]:
    if not (row.text("withdrawn_from") or row.text("withdrawn_until")):
        return ()
    start = row.moment("withdrawn_from")
    end = row.moment("withdrawn_until") if row.text("withdrawn_until") else start
    if end < start:
        raise InputError(Reason.BAD_VALUE, "withdrawn_until is before withdrawn_from.")
    # A time without seconds stands for its whole minute.
    rest = timedelta(seconds=0 if end.second else 59)
    return (Span(start=start.replace(microsecond=0), end=end + rest),)


def _stays(row: Row) -> tuple[Stay, ...]:
    setting, since = row.text("care_setting"), row.moment_or_day("care_setting_since")
    if not (setting or since):
        return ()
    setting = setting and setting[:MAX_LABEL_LENGTH]
    return (Stay(since=since or row.arrived_at or ALWAYS, care_setting=setting),)


_TIMES = ("withdrawn_from", "withdrawn_until", "care_setting_since")
PATIENTS = Layout(
    required=("patient_id",),
    optional=(
        *("birth_date", "conditions", "drugs", "sex"),  # No rule uses sex.
        *("deceased", "opted_out", "care_setting", "site"),
        *("withdrawn_ecg_ids", "moved_to", "merged_into", "target_site", *_TIMES),
    ),
    dates=("birth_date", *_TIMES),
    read=_update,
    in_messages="patients",
)
