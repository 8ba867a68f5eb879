"""Tells a network file's format from its suffix or its opening."""

import re
import zipfile
import zlib

from netemu.core.errors import BadInput
from netemu.readers.inputs import Input

SUFFIXES = {f".{name}": name for name in ("gml", "graphml", "gexf", "json", "adjlist", "mtx", "mat")}
SUFFIXES |= {".xml": "graphml", ".pajek": "pajek", ".paj": "pajek"}
NOT_READ = {".dot": "DOT", ".gv": "DOT", ".dl": "UCINET DL", ".graph": "METIS", ".metis": "METIS", ".tgf": "TGF"}
NOT_READ |= {".lgl": "LGL", ".g6": "graph6", ".s6": "sparse6", ".gdf": "GDF", ".gw": "LEDA", ".gpickle": "pickle"}
# A format that announces itself is known under any suffix, so that its words are never taken for sensors.
OPENINGS = {
    "mtx": r"\A%%?MatrixMarket",
    "pajek": r"(?i)^\*(vertices|network)\b",
    "gexf": r"<gexf\b",
    "graphml": r"<graphml\b",
    "gml": r"^graph\s*\[$|^graph\s*\[\s",
    "json": r'\A\s*\{\s*"(directed|multigraph|graph|nodes|links|edges)"',
    "DOT": r'^\s*(strict\s+)?(di)?graph\s*(\w+|".*")?\s*\{',
    "DIMACS": r"^p (edge|sp|col) \d+ \d+",
    "edgelist": r"^[^#%\n].*[ ,;\t]\{('.*)?\}\s*$",
}
OPENING_BYTES = 10_000


def format_of(file: Input) -> str:
    """Returns the format that the suffix or the opening names, or else `table`."""
    try:
        with file.open() as stream:
            opening = stream.read(OPENING_BYTES).decode(errors="replace").removeprefix("\ufeff").replace("\r", "\n")
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise BadInput(f"{file.name} cannot be read: {error}") from None
    announced = (name for name, pattern in OPENINGS.items() if re.search(pattern, opening, re.MULTILINE))
    name = SUFFIXES.get(file.suffix) or next(announced, NOT_READ.get(file.suffix, "table"))
    if name in (*NOT_READ.values(), "DIMACS"):
        advice = "convert it to GraphML, or state format: table if it has a link in each row"
        raise BadInput(f"{file.name} is in the format {name}, which netemu does not read; {advice}")
    return name
