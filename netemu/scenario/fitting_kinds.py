"""The kinds of fitting."""

SIGNALS: tuple[type, ...] = ()
ALGORITHMS: tuple[type, ...] = ()
