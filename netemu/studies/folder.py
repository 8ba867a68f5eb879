"""An output folder, held by one run at a time."""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from netemu.core.errors import BadInput
from netemu.files.atomic import STAGING

Out = str | os.PathLike[str] | None


@contextmanager
def claimed(out: Out, name: str, may_hold_results: bool) -> Iterator[Path]:
    """Without `out`, a new numbered folder. One that we made and left empty is removed again."""
    try:
        folder = _numbered(name) if out is None else Path(out)
        if _goes_with_the_job(folder):
            raise BadInput("Ray deletes a job's working folder when it ends; give an absolute path", "--out")
        made = out is None or not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise BadInput(f"cannot use {error.filename} as the output folder: {error.strerror}") from None
    try:
        try:  # the kernel frees the lock, even if we are killed
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            made = False
            raise BadInput(f"another run is using {folder}") from None
        if not may_hold_results and not is_empty(folder):
            raise BadInput(f"{folder} is not empty; choose another --out, or go on with --resume")
        yield folder
    finally:
        if made:
            with suppress(OSError):
                folder.rmdir()
        os.close(handle)


def refuse_resume_without_out(resume: bool, out: Out) -> None:
    if resume and out is None:
        raise BadInput("needs --out, the folder to go on with", "--resume")


def is_empty(folder: Path) -> bool:
    return not set(os.listdir(folder)) - {STAGING, "lost+found"}


def _goes_with_the_job(folder: Path) -> bool:
    """Ray deletes a job's working folder when the job ends."""
    return "working_dir_files" in folder.resolve().parts


def _numbered(name: str) -> Path:
    parent, stem = Path("results"), re.sub(r"\W+", "-", name).strip("-")[:50] or "run"
    if _goes_with_the_job(Path.cwd()):
        parent = Path.home() / "netemu-results"
    parent.mkdir(exist_ok=True)
    numbers = [int(found[1]) for entry in os.listdir(parent) if (found := re.fullmatch(rf"{stem}-([0-9]+)", entry))]
    number = max(numbers, default=0)
    while True:
        number += 1
        with suppress(FileExistsError):
            (folder := parent / f"{stem}-{number:03}").mkdir()
            return folder
