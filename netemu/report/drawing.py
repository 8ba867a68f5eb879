"""Gives all figures one look, and saves each as PNG, PDF and CSV."""

import io
import itertools
import math
import re
import textwrap
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, NullFormatter, NullLocator

from netemu.report.csv_files import write_csv

# The first six are Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#999933", "#332288"]
GREYS = ["#333333", "#a5a5a5", "#707070"]
KEY = "#555555"  # This is the colour of a legend's entries that are not algorithms.
STYLE: Any = {
    "text.parse_math": False,  # Users' names may hold dollar signs.
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Type 42 embeds TrueType fonts.
}
DOTS_AN_INCH = 150
LOG_RATIO = 20  # Values that span this factor get a logarithmic scale.
LEGEND_ENTRIES, FOOTNOTE_WIDTH = 19, 135  # This many entries fit beside a figure, and this many characters below it.
NARROW = 5  # A figure of fewer inches has its legend below it.
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_lock = threading.RLock()


@contextmanager
def styled() -> Iterator[None]:
    """Applies netemu's style. Matplotlib's settings are global, so threads take turns."""
    with _lock, matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):
        yield


class Picture(Figure):
    """A figure that shows itself in a notebook, with or without pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", dpi=DOTS_AN_INCH)
        return buffer.getvalue()

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():  # Ticks are made, and fonts embedded, only now.
            super().savefig(*arguments, **options)


class Chart(NamedTuple):
    name: str  # It names the chart's files, so it never comes from users' text.
    title: str
    caption: str
    figure: Picture
    numbers: pd.DataFrame
    takes: tuple[str, ...] = ()  # These are the options of `plot` that it heeds, beside algorithms and size.

    def save(self, folder: Path) -> bytes:
        """Writes the chart as PNG, PDF and CSV, and returns the PNG."""
        folder.mkdir(exist_ok=True)
        # While a figure has a layout engine, each save draws it twice.
        self.figure.set_dpi(DOTS_AN_INCH)
        if engine := self.figure.get_layout_engine():
            engine.execute(self.figure)
        self.figure.set_layout_engine(None)
        (folder / f"{self.name}.png").write_bytes(png := self.figure._repr_png_())
        self.figure.savefig(folder / f"{self.name}.pdf", metadata={"CreationDate": None})
        write_csv(self.numbers, folder / f"{self.name}.csv")
        return png


def canvas(columns: int = 1, rows: int = 1, height: float = 3.7) -> tuple[Picture, list[Axes]]:
    figure = Picture(figsize=(7.2, height), layout="constrained")  # Sizes are in inches; 7.2 spans a page.
    return figure, list(figure.subplots(rows, columns, squeeze=False).ravel())


def colours_of(algorithms: Iterable[dict[str, Any]]) -> list[str]:
    """Returns a colour for each algorithm's entry in a summary. References are grey."""
    colours, greys = itertools.cycle(COLOURS), itertools.cycle(GREYS)
    return [one.get("colour") or next(greys if one.get("centralized") else colours) for one in algorithms]


def logarithmic(axis: Axis) -> None:
    """Makes an axis logarithmic if its positive values span enough. Labels are plain text, as math text is off."""
    low, high = axis.get_minpos(), axis.get_data_interval()[1]
    if not 0 < low <= high < math.inf or high < LOG_RATIO * low:
        return
    getattr(axis.axes, f"set_{axis.axis_name}scale")("log")  # type: ignore[attr-defined]
    axis.set_major_formatter(FuncFormatter(_power_of_ten))
    axis.set_minor_locator(NullLocator())
    axis.set_minor_formatter(NullFormatter())


def colour_bar(figure: Figure, shown: Any, label: str, in_powers: bool, **placing: Any) -> None:
    bar = figure.colorbar(shown, label=label, format=FuncFormatter(_power_of_ten) if in_powers else "%g", **placing)
    bar.ax.yaxis.set_minor_formatter(NullFormatter())


def _power_of_ten(value: float, _: object = None) -> str:
    if value <= 0 or 0.01 <= value <= 1000 or abs(math.log10(value) - round(math.log10(value))) > 1e-9:
        return f"{value:g}"
    return "10" + str(round(math.log10(value))).translate(_RAISED)


def legend(place: Any, entries: Sequence[tuple[Any, str]], key: Sequence[tuple[Any, str]] = ()) -> None:
    """Adds a legend beside a figure or inside an axis. What explains the marks goes under a heading of its own.

    The entries are explicit, as matplotlib would leave out a name that starts with an underscore.
    """
    blank, room = Patch(visible=False), LEGEND_ENTRIES - len(key) - bool(key)
    if len(entries) > room:
        entries = [*entries[: room - 1], (blank, f"and {len(entries) - room + 1} more")]
    heading = [(blank, "Key")] if entries and key else []
    if not (rows := [*entries, *heading, *key]):
        return
    where: dict[str, Any] = {"loc": "outside right upper", "fontsize": 8}
    if isinstance(place, Axes):
        where = {"loc": "best", "fontsize": 7, "ncols": 1 + (len(rows) > 7), "frameon": True, "edgecolor": "none"}
    elif place.get_figwidth() < NARROW:
        where = {"loc": "outside lower center", "fontsize": 7, "ncols": 2, "labelspacing": 0.25, "columnspacing": 1}
    names = [short(name, 64).replace(" (off the", "\n(off the") for _, name in rows]
    texts = place.legend([handle for handle, _ in rows], names, **where).get_texts()
    if heading:
        texts[len(entries)].set_fontweight("bold")


def footnote(figure: Figure, text: str | None) -> None:
    if text:
        wrapped = textwrap.fill(re.sub(r"\s+", " ", text), FOOTNOTE_WIDTH, max_lines=3)
        figure.supxlabel(wrapped, fontsize=7, color="#555555")


def caption_of(sentences: dict[str, Any]) -> str:
    """Joins the sentences whose conditions hold."""
    return " ".join(sentence for sentence, holds in sentences.items() if holds)


def short(name: object, most: int = 32) -> str:
    text = str(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
