"""The site's secret key, and the pseudonyms that it gives."""

import hmac
import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from ecgscreen.errors import SetupError
from ecgscreen.events.facts import Fact, LabResult, PatientUpdate, ScoredEcg, Target

F = TypeVar("F", bound=Fact)
MIN_KEY_LENGTH = 32


def write_key(path: Path) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise SetupError(f"{path} exists, and a key is never overwritten.") from None
    with os.fdopen(descriptor, "w") as file:
        file.write(secrets.token_hex(32) + "\n")


@dataclass(frozen=True, repr=False)
class SiteKey:
    secret: bytes

    @classmethod
    def read(cls, path: Path) -> Self:
        secret = path.read_bytes().strip()
        if len(secret) < MIN_KEY_LENGTH:
            raise SetupError(
                f"The key in {path} has under {MIN_KEY_LENGTH} characters. "
                "Make one with `ecgscreen archive key FILE`."
            )
        return cls(secret)

    @property
    def fingerprint(self) -> str:
        return self._pseudonym("key", "")

    def patient(self, patient_key: str) -> str:
        return self._pseudonym("patient", patient_key)

    def disguise(self, fact: F) -> F:
        """The fact with no id that leads back to the patient without this key."""
        assert fact.patient_key is not None
        changes: dict[str, object] = dict.fromkeys(
            ("patient_id", "patient_key"), self.patient(fact.patient_key)
        )
        match fact:
            case ScoredEcg():
                # An ECG's id is a plain hash of the record number and of what the archive holds.
                changes |= {"ecg_id": self._pseudonym("ecg", fact.ecg_id), "source": ""}
            case LabResult(result_id=str(result_id)):
                changes["result_id"] = self._pseudonym("result", result_id)
            case PatientUpdate():
                withdrawn = (self._pseudonym("ecg", each) for each in fact.withdrawn_ecg_ids)
                changes["withdrawn_ecg_ids"] = tuple(withdrawn)
                # An ECG that changed hands is too doubtful to learn from, so it stays withdrawn.
                changes["moved_to"] = None
                if fact.merged_into:
                    survivor = self.patient(fact.merged_into.patient_key)
                    changes["merged_into"] = Target(patient_id=survivor, patient_key=survivor)
        return fact.model_copy(update=changes)  # type: ignore[return-value]

    def _pseudonym(self, kind: str, text: str) -> str:
        return hmac.digest(self.secret, f"{kind}:{text}".encode(), "sha256").hex()[:32]
