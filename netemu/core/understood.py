"""How one of the user's files was understood, which `netemu check` shows."""

from dataclasses import dataclass, field


@dataclass
class Understood:
    file: str
    format: str
    header_line: int | None = None
    first_line: int | None = None
    rows: int | None = None
    first_row: dict[str, str] = field(default_factory=dict)  # It has the value read from each column that is used.
    times: list[str] | None = None  # These are the earliest and the latest.
    zoned: bool | None = None  # It is None unless the times are dates written as text.
