"""What `doctor` reports."""

from dataclasses import dataclass
from typing import Literal, Self


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "FAULT"]
    text: str
    fix: str = ""

    @classmethod
    def ok(cls, text: str) -> Self:
        return cls("ok", text)

    @classmethod
    def warning(cls, text: str, fix: str) -> Self:
        return cls("warning", text, fix)

    @classmethod
    def fault(cls, text: str, fix: str = "") -> Self:
        return cls("FAULT", text, fix)
