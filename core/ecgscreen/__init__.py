"""Reads ECGs and lab results, and holds the clinical rules."""

from ecgscreen.ecg import LEADS, Ecg
from ecgscreen.errors import EcgScreenError
from ecgscreen.formats import read
from ecgscreen.records.labs import read_labs

__all__ = ["LEADS", "Ecg", "EcgScreenError", "read", "read_labs"]
