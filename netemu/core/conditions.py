"""An assumption of some theory, held against a scenario. It is written once, for `check`, the notes and the report."""

from typing import NamedTuple


class Condition(NamedTuple):
    assumption: str
    holds: bool | None  # None where the scenario cannot tell
    detail: str
    otherwise: str = ""  # a sentence that says what is the case if it does not hold
    # Whether a run says that sentence too. It does not for what the user has plainly chosen, such as a fault.
    warns: bool = False

    @property
    def is_broken(self) -> bool:
        return self.holds is not None and not self.holds

    def row(self) -> dict[str, str | bool | None]:
        holds = None if self.holds is None else bool(self.holds)
        return {"assumption": self.assumption, "holds": holds, "detail": self.detail}
