"""Measurements that were read from the user's files."""

from dataclasses import dataclass, field

from netemu.core.understood import Understood
from netemu.signals.base import Measurements


@dataclass
class ReadMeasurements(Measurements):
    files: list[Understood] = field(default_factory=list)
