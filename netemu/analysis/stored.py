"""A result as it is stored: results.nc, summary.json and scenario.yaml."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from netemu.analysis.dataset import FORMAT_VERSION
from netemu.core.errors import BadInput


@dataclass(frozen=True)
class Stored:
    data: xr.Dataset
    summary: dict[str, Any]
    scenario: str
    folder: Path

    def write(self, scratch: Path, name: str = "results.nc") -> None:
        # Through memory, as HDF5 meets a full disk with errors in destructors and can crash.
        packed = io.BytesIO()
        self.data.to_netcdf(packed, engine="h5netcdf")
        (scratch / name).write_bytes(packed.getbuffer())
        text = json.dumps(self.summary, indent=2, ensure_ascii=False, allow_nan=False)
        (scratch / "summary.json").write_text(text + "\n", encoding="utf-8")
        (scratch / "scenario.yaml").write_text(self.scenario, encoding="utf-8")


def read_stored(folder: Path) -> Stored:
    """Of a run or of a sweep."""
    file = folder / ("sweep.nc" if (folder / "sweep.nc").exists() else "results.nc")
    if not file.is_file():
        raise BadInput(f"{folder} holds no result: it has no results.nc")
    try:
        summary = json.loads((folder / "summary.json").read_bytes())
        if (version := summary["format_version"]) == FORMAT_VERSION:
            scenario = (folder / "scenario.yaml").read_text(encoding="utf-8")
            return Stored(xr.load_dataset(file, engine="h5netcdf"), summary, scenario, folder)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BadInput(f"the result in {folder} is damaged: {error}") from None
    raise BadInput(f"{folder} has format version {version}, from a later netemu; upgrade to open it")
