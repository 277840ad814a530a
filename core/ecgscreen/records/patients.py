"""What the EHR knows about a patient."""

from ecgscreen.events.facts import PatientUpdate
from ecgscreen.records.batch import Layout
from ecgscreen.records.row import Row


def _update(row: Row) -> PatientUpdate:
    return PatientUpdate(
        **row.patient(),
        conditions=row.entries("conditions"),
        drugs=row.entries("drugs"),
        deceased=row.flag("deceased"),
        opted_out=row.flag("opted_out"),
        withdrawn_ecg_ids=row.entries("withdrawn_ecg_ids"),
    )


PATIENTS = Layout(
    required=("patient_id",),
    optional=(
        *("birth_date", "conditions", "drugs", "sex"),  # No rule uses sex.
        *("deceased", "opted_out", "withdrawn_ecg_ids", "site"),
    ),
    dates=("birth_date",),
    read=_update,
)
