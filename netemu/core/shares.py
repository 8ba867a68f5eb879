"""Shares in words."""


def percent(share: float, digits: int = 2) -> str:
    """Returns it with as many more digits as it takes not to read as all when it is not."""
    while share < 1 and float(f"{100 * share:.{digits}g}") >= 100:
        digits += 1
    return f"{float(f'{100 * share:.{digits}g}'):,.12g}%"
