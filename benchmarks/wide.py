"""Times every feature at a usual size and at ten times it, through the API and the command. About 15 minutes.

    python wide.py [NAME ...]    only these features

Each larger size is shown as a multiple of the usual time, so anything far above 10 grows faster than the job.
"""

import json
import sys
import tempfile
import time
import warnings
from contextlib import chdir
from pathlib import Path

import measure
from features import FEATURES, Feature, Size
from measure import header, row

import netemu

USUAL = Size()


def through_api(feature: Feature, size: Size) -> float:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        scenario = feature.scenario(size)
        options = {} if feature.command == "check" else {"engine": "local", "report": feature.report}
        began = time.perf_counter()
        getattr(netemu, feature.command)(scenario, **options)
        return time.perf_counter() - began


def through_command(feature: Feature, size: Size) -> float:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        (path := Path("scenario.json")).write_text(json.dumps(feature.scenario(size)))
        options = [] if feature.command == "check" else ["--engine", "local", *["--no-report"] * (not feature.report)]
        return measure.netemu(feature.command, path, *options).seconds


def ten_times(direction: str) -> Size:
    return USUAL._replace(**{direction: 10 * getattr(USUAL, direction)})


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    header("Feature", "API, s", *(f"10 × {name}" for name in Size._fields), "Command, s", "10 × sensors")
    for name in sys.argv[1:] or FEATURES:
        feature = FEATURES[name]
        api, command = min(through_api(feature, USUAL) for _ in range(2)), through_command(feature, USUAL)
        larger = [round(through_api(feature, ten_times(direction)) / api, 1) for direction in Size._fields]
        row(name, api, *larger, command, round(through_command(feature, ten_times("sensors")) / command, 1))
