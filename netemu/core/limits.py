"""The limits on the size of the input, which docs/scenario.md lists."""

from netemu.core.errors import BadInput

LIMITS = {
    "bytes in a scenario file that is not JSON": 1_000_000,
    "bytes in a scenario file": 2_000_000_000,
    "levels of YAML nesting": 20,
    "values reached through YAML aliases": 100_000,
    "bytes in a table, unpacked": 2_000_000_000,
    "bytes in a workbook, unpacked": 200_000_000,
    "cells in a sheet": 20_000_000,
    "bytes in a graph file": 200_000_000,
    "sensors": 10_000_000,
    "moving sensors": 3_000,
    "links": 50_000_000,
    "parameters": 1_000,
    "steps": 1_000_000_000,
    "sensors × runs × parameters": 500_000_000,
    "points in a sweep": 10_000,
}


def within_limit(what: str, amount: float, *key: str | int) -> None:
    if amount > LIMITS[what]:
        raise BadInput(f"{int(amount):,} is past the limit of {LIMITS[what]:,} {what}", *key)
