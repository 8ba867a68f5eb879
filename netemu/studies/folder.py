"""An output folder, held by one run at a time."""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from netemu.core.atomic import STAGING
from netemu.core.errors import BadInput

Out = str | os.PathLike[str] | None


@contextmanager
def claimed(out: Out, name: str, may_hold_results: bool) -> Iterator[Path]:
    """Locks and yields `out`, or else a new numbered folder. A folder made here and left empty is removed again."""
    try:
        folder = _numbered(name) if out is None else Path(out)
        if _in_ray_job_folder(folder):
            why = "this is inside the Ray job's working folder, which Ray deletes when the job ends"
            raise BadInput(f"{why}; give an absolute path elsewhere", "--out")
        made = out is None or not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise BadInput(f"cannot use {error.filename} as the output folder: {error.strerror}") from None
    try:
        try:  # The kernel frees the lock even if this process is killed.
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            made = False
            raise BadInput(f"another run is using {folder}; wait for it to end, or choose another --out") from None
        if not may_hold_results and not is_empty(folder):
            raise BadInput(
                f"{folder} is not empty; choose another --out, or continue a run or sweep in it with --resume"
            )
        yield folder
    finally:
        if made:
            with suppress(OSError):
                folder.rmdir()
        os.close(handle)


def is_empty(folder: Path) -> bool:
    return not set(os.listdir(folder)) - {STAGING, "lost+found"}


def _in_ray_job_folder(folder: Path) -> bool:
    """Tells whether the folder is inside a Ray job's working folder, which Ray deletes when the job ends."""
    return "working_dir_files" in folder.resolve().parts


def _numbered(name: str) -> Path:
    parent, stem = Path("results"), re.sub(r"\W+", "-", name).strip("-")[:50] or "run"  # File names have a limit.
    if _in_ray_job_folder(Path.cwd()):
        parent = Path.home() / "netemu-results"
    parent.mkdir(exist_ok=True)
    numbers = [int(found[1]) for entry in os.listdir(parent) if (found := re.fullmatch(rf"{stem}-([0-9]+)", entry))]
    number = max(numbers, default=0)
    while True:
        number += 1
        with suppress(FileExistsError):
            (folder := parent / f"{stem}-{number:03}").mkdir()
            return folder
