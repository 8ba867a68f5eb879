"""Writes tables as CSV files that are safe to open in a spreadsheet."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

MOST_ROWS = 50_000  # A longer table is left to results.nc.


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Writes a table with a BOM, by which spreadsheets know UTF-8."""
    text = {name: frame[name].map(_inert) for name in frame if frame[name].dtype.kind == "O"}
    frame.assign(**text).rename(columns=_inert).to_csv(path, index=False, encoding="utf-8-sig")


def write_sensors_and_links(data: xr.Dataset, folder: Path) -> None:
    if data.sizes["sensor"] * data.sizes["algorithm"] <= MOST_ROWS:
        write_csv(_sensors(data), folder / "sensors.csv")
    if 0 < data.sizes["link"] * data.sizes["algorithm"] <= MOST_ROWS:
        write_csv(_links(data), folder / "links.csv")


def _sensors(data: xr.Dataset) -> pd.DataFrame:
    table = data["estimate"].mean("run").reset_coords(drop=True).to_series().unstack("parameter", sort=False)
    table = table.rename(columns="estimate {}".format)
    if "mse" in data:
        table["mse"] = data["mse"].isel(step=-1).to_series()
    return table.reset_index()


def _links(data: xr.Dataset) -> pd.DataFrame:
    columns = {"algorithm": np.repeat(data["algorithm"].values, data.sizes["link"])}
    for end in "sender", "receiver":
        columns[end] = np.tile(data["sensor"].values[data[end].values], data.sizes["algorithm"])
    for unit in "messages", "bytes":
        columns |= {f"{unit} {fate}": data[f"{unit}_{fate}"].values.ravel() for fate in ("sent", "delivered")}
        for cause in data["cause"].values:
            columns[f"{unit} dropped by {cause}"] = data[f"{unit}_dropped"].sel(cause=cause).values.ravel()
    return pd.DataFrame(columns)


def _inert(cell: object) -> object:
    """Returns the cell with a quote in front if it starts like a formula, which a spreadsheet would run."""
    formula = isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) and not re.fullmatch(r"-[\d.]+", cell)
    return f"'{cell}" if formula else cell
