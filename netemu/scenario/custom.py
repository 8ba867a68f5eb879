"""`kind: custom`, for the scenario. It is read in `readers`, as a signal can hold a user's class too."""

from netemu.readers.custom import build_custom, origin_of

__all__ = ["build_custom", "origin_of"]
