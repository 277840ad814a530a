"""Reads and measures ECGs, reads lab results, and holds the clinical rules."""

from ecgscreen.ecg import LEADS, Ecg
from ecgscreen.errors import EcgScreenError
from ecgscreen.formats import read
from ecgscreen.records.labs import read_labs
from ecgscreen.signal.measure import Measurements, measure

__all__ = ["LEADS", "Ecg", "EcgScreenError", "Measurements", "measure", "read", "read_labs"]
