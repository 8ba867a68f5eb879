"""A result as it is stored: results.nc, summary.json and scenario.yaml."""

import io
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from netemu.core.errors import BadInput
from netemu.problems.minor_component import MinorComponent
from netemu.results.dataset import FORMAT_VERSION
from netemu.results.intact import refuse_damage

# A varied key that netCDF cannot have as a name is stored under another, with its own in this attribute.
OWN_NAME = "varied_key"
# netCDF allows 256 bytes, and some underscores may have to follow.
NAME_BYTES = 240


@dataclass(frozen=True)
class Stored:
    data: xr.Dataset
    summary: dict[str, Any]
    scenario: str
    folder: Path

    @property
    def is_sweep(self) -> bool:
        return "points" in self.summary

    def write(self, scratch: Path) -> None:
        # The file is built in memory, as HDF5 can crash on a full disk.
        packed = io.BytesIO()
        _with_netcdf_names(self.data).to_netcdf(packed, engine="h5netcdf")
        (scratch / ("sweep.nc" if self.is_sweep else "results.nc")).write_bytes(packed.getbuffer())
        text = json.dumps(self.summary, indent=2, ensure_ascii=False, allow_nan=False)
        # What UTF-8 cannot hold, such as the stray bytes of a file's name, becomes JSON's own escape.
        (scratch / "summary.json").write_text(text + "\n", encoding="utf-8", errors="backslashreplace")
        (scratch / "scenario.yaml").write_text(self.scenario, encoding="utf-8")


def read_stored(folder: Path) -> Stored:
    """Reads the stored result of a run or of a sweep."""
    file = folder / ("sweep.nc" if (folder / "sweep.nc").exists() else "results.nc")
    if not file.is_file():
        raise BadInput(f"{folder} holds no result, as it has neither results.nc nor sweep.nc")
    try:
        summary = json.loads((folder / "summary.json").read_bytes())
        version = summary.get("format_version") if isinstance(summary, dict) else None
        if not isinstance(version, int) or version < 1:
            raise ValueError("summary.json has no format_version")
        if version <= FORMAT_VERSION:
            scenario = (folder / "scenario.yaml").read_text(encoding="utf-8")
            data = _with_own_names(xr.load_dataset(file, engine="h5netcdf"))
            if version == 1 and file.name == "results.nc":
                _describe_scores_of_format_1(summary)
            refuse_damage(summary, data, is_sweep=file.name == "sweep.nc")
            return Stored(data, summary, scenario, folder)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BadInput(f"the result in {folder} is damaged: {error}") from None
    raise BadInput(f"{folder} has format version {version}, from a later netemu; upgrade netemu to open it")


def _describe_scores_of_format_1(summary: dict[str, Any]) -> None:
    """Adds how the scores are shown, which format 1 did not store. It knew only regression and the minor component."""
    if not isinstance(summary.get("algorithms"), dict):
        raise ValueError("summary.json has no algorithms")
    algorithms = summary["algorithms"].values()
    stated = {key.removesuffix("_max") for figures in algorithms for key in figures}
    summary["scores"] = {name: score._asdict() for name, score in MinorComponent.scores.items() if name in stated}
    if summary["prediction_error_is_relative"]:
        summary["scores"]["prediction_error"]["label"] = "relative prediction error"
    for figures in algorithms:
        drawn = ["mse"] if "mse" in stated else ["prediction_error"]
        minor = figures.get("angle_max") is not None
        figures |= {"drawn": list(MinorComponent.drawn) if minor else drawn, "errors_are_from": None}


def _with_netcdf_names(data: xr.Dataset) -> xr.Dataset:
    """Renames the coordinates that netCDF would refuse for a slash, a control character or a final space."""
    for name in list(map(str, data.coords)):
        allowed = re.sub(r"[/\x00-\x1f\x7f]| $", "_", name).encode()[:NAME_BYTES].decode(errors="ignore")
        if allowed != name:
            while allowed in data.variables or allowed.endswith(" "):
                allowed += "_"
            data = data.assign_coords({name: data[name].assign_attrs({OWN_NAME: name})}).rename({name: allowed})
    return data


def _with_own_names(data: xr.Dataset) -> xr.Dataset:
    return data.rename({name: data[name].attrs.pop(OWN_NAME) for name in data.coords if OWN_NAME in data[name].attrs})
