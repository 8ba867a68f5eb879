"""Keeps kernels' machine code on disk, each under a digest of all that went into it.

numba's own cache looks only at the kernel's file, so it misses a constant or an inlined function that changed in
another. It also raises where it finds no folder to write to.
"""

import hashlib
import os
import pickle
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

MOST_FILES = 128  # of each suffix: room for every kernel in several versions, or for several kinds of processor
LIBRARIES = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}  # their versions stand for their contents


class KernelCache(NullCache):
    """Takes the place of a numba dispatcher's cache."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        self._name = self._file_name(signature, context)
        stored = kept(self._name)
        return None if stored is None else CompileResult._rebuild(context, *stored)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # those are addresses within this process
            keep(self._name, dumps(compiled._reduce()))

    def _file_name(self, signature: Any, context: Any) -> str:
        tools = sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK, numba.config.OPT
        home = self._dispatcher.py_func.__module__  # which the stored code imports when it is loaded
        parts = [*tools, home, context.codegen().magic_tuple(), signature, *_ingredients(self._dispatcher, (), set())]
        return f"{self._dispatcher.__name__}-{digest(parts)}.kernel"


def digest(parts: list) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def kept(name: str) -> Any:
    """Returns what was pickled under this name, or None."""
    for folder in _folders():
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # it is absent or cut short
            return pickle.loads((folder / name).read_bytes())
    return None


def keep(name: str, pickled: bytes) -> None:
    """With nowhere to write, each process compiles for itself."""
    for folder in _folders():
        with suppress(OSError):
            return _store(folder / name, pickled)


def _ingredients(thing: Any, names: tuple[str, ...], seen: set[Callable]) -> Iterator[object]:
    """All that numba would compile into it. `names` are those that the code which refers to it uses.

    They are read from memory, since the files may have been edited after they were imported.
    """
    if isinstance(thing, tuple):
        for part in thing:
            yield from _ingredients(part, names, seen)
    elif isinstance(thing, ModuleType):
        yield thing.__name__
        if thing.__name__.partition(".")[0] not in LIBRARIES:
            for name in filter(vars(thing).__contains__, names):
                yield from _ingredients(vars(thing)[name], tuple(other for other in names if other != name), seen)
    elif isinstance(thing, CodeType):
        yield thing.co_code, thing.co_names, thing.co_varnames
        yield from _ingredients(thing.co_consts, names, seen)
    elif isinstance(thing, FunctionType) and thing not in seen and thing.__module__.partition(".")[0] not in LIBRARIES:
        seen.add(thing)
        used = _names(thing.__code__)
        held = [cell.cell_contents for cell in thing.__closure__ or ()]
        held += [thing.__globals__[name] for name in used if name in thing.__globals__]
        yield from _ingredients((thing.__code__, thing.__defaults__, *held), used, seen)
    elif isinstance(thing, numba.types.ExternalFunction):
        yield thing.symbol, thing.sig
    elif isinstance(thing, np.ndarray):
        yield thing.dtype, thing.shape, thing.tobytes()
    elif hasattr(thing, "__wrapped__"):  # a compiled function or an intrinsic
        yield getattr(thing, "targetoptions", None)
        yield from _ingredients(thing.__wrapped__, names, seen)
    else:
        yield getattr(thing, "__qualname__", thing)


def _names(code: CodeType) -> tuple[str, ...]:
    inner = [name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part)]
    return *code.co_names, *inner


def _folders() -> Iterator[Path]:
    """Yields the folders, best first. One that cannot be written may have been filled when netemu was installed."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "netemu")
    yield Path(__file__).parent / "__pycache__" / "kernels"
    if (personal := Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))).is_absolute():
        yield personal / "netemu"
    with suppress(OSError):
        (temporary := Path(tempfile.gettempdir(), f"netemu_kernels_{os.getuid()}")).mkdir(0o700, exist_ok=True)
        # What is in it gets executed, and anyone could have made a folder of this name.
        if (found := temporary.lstat()).st_uid == os.getuid() and found.st_mode & ~stat.S_ISGID == stat.S_IFDIR | 0o700:
            yield temporary


def _store(file: Path, contents: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(f".{os.urandom(8).hex()}{file.suffix}")
    try:
        draft.write_bytes(contents)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    with suppress(FileNotFoundError):  # another process is clearing up too
        for old in sorted(file.parent.glob(f"*{file.suffix}"), key=os.path.getmtime)[:-MOST_FILES]:
            old.unlink()
