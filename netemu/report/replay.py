"""Packs a result's frames for replay.js, which plays them in the page."""

import base64
import hashlib
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from netemu.core.arrays import Array
from netemu.report.drawing import caption_of
from netemu.report.layout import places
from netemu.results.replay import is_replayed
from netemu.results.stored import Stored

SCRIPT = files("netemu.report").joinpath("replay.js").read_text(encoding="utf-8")
# The page's policy lets this script run, and no other.
SCRIPT_HASH = base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode()
ALGORITHMS, FAULTS, LABEL_CHARACTERS = 24, 100, 200
DECADES, ABOVE_THE_START = 8, 2  # The colours span at most so many decades, and end this far above the first error.


class Player(NamedTuple):
    caption: str
    frames: dict[str, Any] | None = None
    script: str = SCRIPT
    script_hash: str = SCRIPT_HASH


def replay_of(result: Stored, featured: str | None) -> Player | None:
    """Returns the replay, which opens on the `featured` algorithm, or the reason for none if there is one to give."""
    data, summary = result.data, result.summary
    if "replay_error" not in data:
        sensors, links = data.sizes["sensor"], data.sizes["link"]
        too_large = sensors > 1 and not is_replayed(sensors, links, links) and summary["format_version"] > 1
        return Player("The network is too large to replay.") if too_large else None
    data = data.isel(algorithm=slice(ALGORITHMS))
    names, steps = data["algorithm"].values.tolist(), data["replay_step"].values
    exponents = np.log10(data["replay_error"].values)
    frames = {
        "steps": steps.tolist(),
        "algorithms": names,
        "chosen": names.index(featured) if featured in names else 0,
        "sensors": [label[:LABEL_CHARACTERS] for label in data["sensor"].values.tolist()],
        "directed": bool(data.attrs["directed"]),
        "faults": [{key: fault[key] for key in ("name", "start", "stop")} for fault in summary["faults"][:FAULTS]],
        "scale": _scale(exponents),
        "exponents": _packed(exponents, "<f4"),
        "senders": _packed(data["sender"].values, "<u2"),
        "receivers": _packed(data["receiver"].values, "<u2"),
        "linkStates": _packed(data["replay_link"].values, "u1"),
        "sensorStates": _packed(data["replay_sensor"].values, "u1"),
        **_scene(data),
    }
    run = "the first run" if summary["runs"] > 1 else "the run"
    averaged = "" if data["replay_error"].attrs["of"] == "first run" else ", averaged over all runs"
    cut_short = steps[-1] < summary["steps"]
    sentences = {
        f"This replays {run}, at {len(steps)} of its steps.": True,
        f"It ends at step {steps[-1]:,}, as faults that come in bursts are slow to replay any further.": cut_short,
        f"A sensor's colour shows its squared error{averaged}.": True,
        "A link is shown as down if the step's first message on it is lost.": data.sizes["cause"],
        "Links that are absent are not drawn.": "present" in data,
        f"Only the first {ALGORITHMS} algorithms are here.": result.data.sizes["algorithm"] > ALGORITHMS,
    }
    return Player(caption_of(sentences), frames)


def _scene(data: xr.Dataset) -> dict[str, Any]:
    """Returns the places of the sensors and of any target, scaled into a box whose longer side is 1."""
    found = {"places": data["replay_position"].values if "replay_position" in data else places(data)[None]}
    if "track" in data and data["track"].attrs["axes"] > 1:
        at = data.sel(step=data["replay_step"])
        found |= {"target": at["track"].values[:, :2], "estimates": at["first_run"].values[..., :2]}
        if "sensor_position" in data:
            found["places"] = data["sensor_position"].values[None]
        elif np.isfinite(found["target"]).any():  # The sensors have no true places, so they go beside the track.
            (low, high), (near, far) = _corners(found["target"]), _corners(found["places"])
            side = (high - low).max() or 1
            shrunk = (found["places"] - (near + far) / 2) * 0.6 * side / ((far - near).max() or 1)
            found["places"] = shrunk + np.array([low[0] - 0.4 * side, (low[1] + high[1]) / 2])
    low, high = _corners(*(found[name] for name in ("places", "target") if name in found))
    side = (high - low).max() or 1
    packed = {name: _packed((points - low) / side, "<f4") for name, points in found.items()}
    return {**packed, "box": ((high - low) / side).tolist()}


def _corners(*scenes: Array) -> tuple[Array, Array]:
    points = np.concatenate([scene.reshape(-1, 2) for scene in scenes])
    return np.nan_to_num(np.nanmin(points, axis=0)), np.nan_to_num(np.nanmax(points, axis=0))


def _scale(exponents: Array) -> list[int]:
    """Returns the decades between which the colours run. All algorithms share them, so they can be compared."""
    finite, start = exponents[np.isfinite(exponents)], exponents[:, :2][np.isfinite(exponents[:, :2])]
    if not len(finite):
        return [-1, 0]
    high = int(np.ceil(min(np.percentile(finite, 99.9), (start if len(start) else finite).max() + ABOVE_THE_START)))
    return [int(np.clip(np.floor(np.percentile(finite, 5)), high - DECADES, high - 1)), high]


def _packed(values: Array, kind: str) -> str:
    return base64.b64encode(np.ascontiguousarray(values, kind).tobytes()).decode()
