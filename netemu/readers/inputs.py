"""A file that a scenario names, or a Python object in its place."""

import glob
import gzip
import hashlib
import io
import json
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Annotated, Any, cast

from pydantic import PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from netemu.core.errors import BadInput
from netemu.core.wording import some, suggestion

EACH_SENSOR = "{sensor}"


@dataclass(frozen=True)
class Input:
    path: Path
    # An object is stored as the file that it would be, so it is read, hashed and saved like any other.
    content: bytes | None = None
    member: zipfile.ZipInfo | None = None  # It is the file that is read, if `path` is a zip archive.

    @property
    def name(self) -> str:
        """Returns the file's name for messages, with any bytes that are not UTF-8 replaced."""
        name = os.fsencode(self.path.name).decode(errors="replace")
        return f"{name}/{self.member.filename}" if self.member else name

    def inside(self, member: str | None) -> "Input":
        """Returns the file in a zip archive that matches `member`, or its only file. Any other file is itself."""
        if self.member or not self.name.lower().endswith(".zip"):
            if member and not self.member:
                raise BadInput(f"applies only to a zip archive, and {self.name} is not one; remove this key", "member")
            return self
        try:
            with zipfile.ZipFile(self.path) as archive:
                folder_or_hidden = re.compile(r"/$|(^|/)\.[^/]*$").search  # macOS adds hidden files to an archive.
                files = {each.filename: each for each in archive.infolist() if not folder_or_hidden(each.filename)}
                found = [name for name in files if name == member or Path(name).match(member or "*")]
                if len(found) != 1:
                    choices = some(list(files), 8) or "none"
                    raise BadInput(f"must name one file of {self.name}, which has {choices}", "member")
                archive.open(files[found[0]]).close()  # This fails for a password or an unknown compression.
        except BadInput:
            raise
        except (zipfile.BadZipFile, OSError, RuntimeError, ValueError) as error:
            raise BadInput(f"{self.name} cannot be read: {error}") from None
        return replace(self, member=files[found[0]])

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    def open(self) -> IO[bytes]:
        if self.content is not None:
            return io.BytesIO(self.content)
        if self.member:
            with zipfile.ZipFile(self.path) as archive:  # The file stays open until its member is closed.
                return archive.open(self.member)
        return cast(IO[bytes], gzip.open(self.path)) if self._packed else self.path.open("rb")

    @property
    def size(self) -> int:
        """Returns the size in bytes once unpacked, which a gzip file records in its last 4 bytes."""
        if self.content is not None:
            return len(self.content)
        if self.member:
            return self.member.file_size
        with self.path.open("rb") as file:
            stored = file.seek(0, os.SEEK_END)
            file.seek(max(0, stored - 4))
            return max(stored, int.from_bytes(file.read(), "little")) if self._packed else stored

    @property
    def _packed(self) -> bool:
        return self.name.lower().endswith(".gz")

    @cached_property
    def by_sensor(self) -> dict[str, "Input"]:
        """Returns the files that match a path with {sensor} in it, by sensor."""
        before, found, after = str(self.path).partition(EACH_SENSOR)
        paths = sorted(glob.glob(f"{glob.escape(before)}*{glob.escape(after)}")) if found else []
        return {path[len(before) : len(path) - len(after)]: Input(Path(path)) for path in filter(os.path.isfile, paths)}

    @cached_property
    def digest(self) -> str:
        if self.by_sensor:
            parts = json.dumps({sensor: file.digest for sensor, file in self.by_sensor.items()})
            return hashlib.sha256(parts.encode()).hexdigest()
        if self.content is not None:
            return hashlib.sha256(self.content).hexdigest()
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def locate(given: Any, folder: Path) -> Input:
    if isinstance(given, Input):
        return given
    if not isinstance(given, str | os.PathLike):
        return _as_file(given)
    try:
        file = Input(Path(os.path.realpath(folder / os.path.expanduser(given))))
    except ValueError:
        raise BadInput(f"no file can be called {os.fspath(given)!r}") from None
    if os.path.isdir(file.path):
        raise BadInput(f"{file.path} is a folder; name a file, or add /{EACH_SENSOR}.csv if each sensor has its own")
    if not file.by_sensor and not os.path.isfile(file.path):
        beside = os.listdir(file.path.parent) if os.path.isdir(file.path.parent) else []
        with_suffix = sorted(name for name in beside if Path(name).stem == file.name)
        hint = suggestion(with_suffix[0] if with_suffix else file.name, beside)
        raise BadInput(f"there is no file {file.path}" + (f"; {hint}" if hint.endswith("?") else ""))
    if not file.by_sensor and not os.access(file.path, os.R_OK):
        raise BadInput(f"you do not have permission to read {file.path}")
    return file


@contextmanager
def blaming_file(key: str = "path") -> Iterator[None]:
    """Gives the key that names a file to an error in that file, unless the error has a key already."""
    try:
        yield
    except BadInput as error:
        error.key = error.key or (key,)
        raise


def _as_file(data: Any) -> Input:
    """Returns a graph as a JSON file, and a table or arrays as a Parquet file."""
    import networkx as nx
    import pandas as pd

    if isinstance(data, nx.Graph):
        if len({str(node) for node in data}) < len(data):
            raise BadInput("two nodes of the graph have the same id when written as text")
        linked = nx.node_link_data(nx.relabel_nodes(data, str), edges="edges")
        content, suffix = json.dumps(linked, default=_plain, skipkeys=True).encode(), ".json"
    else:
        try:
            frame = pd.DataFrame(data)
            # An index is data unless it only numbers the rows, or repeats a column.
            ids = any(frame.index.names) or frame.index.dtype.kind not in "iu"
            if not ids and len(frame) == frame.shape[1]:  # A matrix may list its rows in another order.
                ids = set(frame.index) == set(frame.columns) and not frame.index.equals(frame.columns)
            frame = frame.reset_index(drop=not ids or frame.index.name in frame.columns).rename(columns=str)
            mixed = frame.columns[frame.dtypes == "object"]
            content, suffix = frame.astype(dict.fromkeys(mixed, "str")).to_parquet(), ".parquet"
        except (ValueError, TypeError, NotImplementedError) as error:
            reason = re.sub(r"\s+", " ", str(error))
            raise BadInput(f"should be a path, a graph, a DataFrame or arrays ({reason})") from None
    return Input(Path(f"data-{hashlib.sha256(content).hexdigest()[:8]}{suffix}"), content)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _validate(given: Any, info: ValidationInfo) -> Input:
    return locate(given, (info.context or {}).get("folder", Path()))


def _serialize(file: Input, info: SerializationInfo) -> str:
    return info.context["spell"](file) if info.context else str(file.path)


File = Annotated[Input, PlainValidator(_validate, json_schema_input_type=str), PlainSerializer(_serialize)]
