"""Writes files so that a reader finds the old one or the new one, never a part."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from netemu.core.errors import RunFailed

STAGING = ".writing"


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yields a scratch folder whose files move into `folder` once all of them are written."""
    scratch = folder / STAGING
    try:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        yield scratch
        files = [path for path in sorted(scratch.rglob("*")) if path.is_file()]
        for path in files:
            with path.open("rb") as file:
                os.fsync(file.fileno())
        for path in files:
            target = folder / path.relative_to(scratch)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise RunFailed(f"cannot write to {folder}: {reason}. What was saved before is intact") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
