"""The kinds of tracking."""

SIGNALS: tuple[type, ...] = ()
ALGORITHMS: tuple[type, ...] = ()
