"""Gives all figures one look, and saves each as PNG, PDF and CSV."""

import io
import math
import re
import textwrap
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, NullLocator

from netemu.report.tables import write_csv

# The first six are Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#999933", "#332288"]
GREYS = ["#333333", "#a5a5a5", "#707070"]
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
LOG_RATIO = 20  # Values that span this factor get a logarithmic scale.
LEGEND_ENTRIES, FOOTNOTE_WIDTH = 18, 135  # This many entries fit beside a figure, and this many characters below it.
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
        with styled():
            self.savefig(buffer := io.BytesIO(), format="png", dpi=150)
        return buffer.getvalue()


class Chart(NamedTuple):
    name: str  # It names the chart's files, so it never comes from users' text.
    title: str
    caption: str
    figure: Picture
    numbers: pd.DataFrame

    def save(self, folder: Path) -> bytes:
        """Writes the chart as PNG, PDF and CSV, and returns the PNG."""
        folder.mkdir(exist_ok=True)
        (folder / f"{self.name}.png").write_bytes(png := self.figure._repr_png_())
        self.figure.set_layout_engine("none")  # Drawing the PNG has laid it out already.
        self.figure.savefig(folder / f"{self.name}.pdf", metadata={"CreationDate": None})
        write_csv(self.numbers, folder / f"{self.name}.csv")
        return png


def canvas(columns: int = 1, rows: int = 1, height: float = 3.7) -> tuple[Picture, list[Axes]]:
    figure = Picture(figsize=(7.2, height), layout="constrained")  # Sizes are in inches; 7.2 spans a page.
    return figure, list(figure.subplots(rows, columns, squeeze=False).ravel())


def logarithmic(axis: Axis) -> None:
    """Makes an axis logarithmic if its positive values span enough. Labels are plain text, as math text is off."""
    low, high = axis.get_minpos(), axis.get_data_interval()[1]
    if not 0 < low <= high < math.inf or high < LOG_RATIO * low:
        return
    getattr(axis.axes, f"set_{axis.axis_name}scale")("log")  # type: ignore[attr-defined]
    axis.set_major_formatter(FuncFormatter(power_of_ten))
    axis.set_minor_locator(NullLocator())
    axis.set_minor_formatter(NullFormatter())


def power_of_ten(value: float, _: object = None) -> str:
    if value <= 0 or 0.01 <= value <= 1000 or abs(math.log10(value) - round(math.log10(value))) > 1e-9:
        return f"{value:g}"
    return "10" + str(round(math.log10(value))).translate(_RAISED)


def legend(figure: Figure, entries: Sequence[tuple[Any, str]]) -> None:
    """Adds a legend from explicit entries, as matplotlib would leave out a name that starts with an underscore."""
    if entries:
        handles, names = zip(*entries[:LEGEND_ENTRIES], strict=True)
        figure.legend(handles, list(map(short, names)), loc="outside right upper", fontsize=8)


def footnote(figure: Figure, text: str | None) -> None:
    if text:
        wrapped = textwrap.fill(re.sub(r"\s+", " ", text), FOOTNOTE_WIDTH, max_lines=3)
        figure.supxlabel(wrapped, fontsize=7, color="#555555")


def short(name: object, most: int = 32) -> str:
    text = str(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
