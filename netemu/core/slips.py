"""Finds the known word that a mistyped one was meant to be."""

import re
from collections.abc import Sequence

# A word this long may have two slips, and a shorter one only one.
LONG_WORD = 8
# With fewer letters, one slip makes another word, as `nu` and `mu` are.
SHORTEST_WORD = 3
SHORTEST_ABBREVIATION = 4


def meant(typed: str, choices: Sequence[str]) -> str | None:
    """Returns the choice that `typed` most likely stands for, or None if there is none or a tie."""
    parts, known = _parts(typed), {choice: _parts(choice) for choice in choices}
    letters, spelt = "".join(parts), {choice: "".join(own) for choice, own in known.items()}
    # A number, or a part that other choices have, was typed on purpose: `centralized-lms` is no slip of `-ls`.
    vocabulary = {part for own in known.values() for part in own}
    deliberate = {part for part in parts if part in vocabulary or part.isdecimal()}
    near = {choice: spelt[choice] for choice, own in known.items() if deliberate <= set(own)}

    def within_slips(slips: int, shortest: int) -> list[str]:
        long_enough = (choice for choice, own in near.items() if max(len(own), len(letters)) >= shortest)
        return [choice for choice in long_enough if _within(letters, near[choice], slips)]

    alike = [choice for choice, own in spelt.items() if own == letters]
    may_abbreviate = len(letters) >= SHORTEST_ABBREVIATION
    longer = [choice for choice, own in near.items() if may_abbreviate and own.startswith(letters)]
    likeliest = alike or within_slips(1, SHORTEST_WORD) or longer or within_slips(2, LONG_WORD)
    return likeliest[0] if letters and len(likeliest) == 1 else None


def _parts(word: str) -> list[str]:
    """Splits a word into letters and numbers, dropping case, separators and leading zeros."""
    return [part.lstrip("0") or "0" for part in re.findall(r"\d+|[^\W\d_]+", word.casefold())]


def _within(a: str, b: str, slips: int) -> bool:
    """Tells whether so many slips can turn a into b. A slip adds, drops or changes a letter, or swaps two."""
    if a == b or not slips or abs(len(a) - len(b)) > slips:
        return a == b
    same = next(i for i in range(len(a) + 1) if a[i : i + 1] != b[i : i + 1])
    a, b = a[same:], b[same:]
    mended = [(a[1:], b), (a, b[1:]), (a[1:], b[1:]), (a[1:2] + a[:1] + a[2:], b)]
    return any(_within(*pair, slips - 1) for pair in mended)
