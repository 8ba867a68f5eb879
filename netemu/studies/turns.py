"""A call that joins a queue when it is made, and is awaited later."""

import asyncio
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class Turn(Coroutine[Any, Any, T]):
    """Awaits work that is queued already. An `async def` would queue it only once its task had started.

    Cancelling withdraws work that has not begun. Otherwise it calls `give_up`, which may stop the work early or queue
    a call that undoes it, and waits for that to finish.
    """

    def __init__(self, work: Future[T], give_up: Callable[[], Future | None] = lambda: None) -> None:
        self._work, self._give_up = work, give_up
        self._waiting = self._outcome()

    def __await__(self) -> Generator[Any, None, T]:
        return self._waiting.__await__()

    def send(self, value: Any) -> Any:
        return self._waiting.send(value)

    def throw(self, *error: Any) -> Any:
        if not self._waiting.cr_suspended:  # type: ignore[attr-defined]
            self._withdraw()  # A task that is cancelled before it starts never enters `_outcome`.
        return self._waiting.throw(*error)

    def close(self) -> None:
        self._withdraw()
        self._waiting.close()

    async def _outcome(self) -> T:
        try:
            return await asyncio.wrap_future(self._work)
        except asyncio.CancelledError:
            if not (last := self._withdraw()).cancelled():
                with suppress(Exception):
                    await asyncio.wrap_future(last)
            raise

    def _withdraw(self) -> Future:
        return self._work if self._work.cancel() else self._give_up() or self._work
