"""What the clock asks of an engine, which is where the blocks run."""

from typing import Any, Protocol

from netemu.block.spec import BlockSpec, Saved
from netemu.core.errors import RunFailed
from netemu.scenario.plan import Plan


class ActorLost(RunFailed):
    """A real failure, from which `repair` and a rollback can recover."""


class Engine(Protocol):
    specs: list[BlockSpec]

    def load(self, plan: Plan, saved: Saved, keep_messages: bool) -> None:
        """Builds every block anew, from `saved` if that holds anything."""

    def call(self, method: str, *arguments: Any) -> list[Any]:
        """Calls a method of every block, and waits for all of them."""

    def repair(self) -> None:
        """Replaces whatever has been lost."""

    def actors(self) -> list[dict[str, Any]]:
        """Returns each block's host, pid and number of sensors."""

    def close(self) -> None: ...
