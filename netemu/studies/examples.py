"""Lists and copies the bundled scenarios, for `netemu init`."""

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from netemu.core.errors import BadInput
from netemu.core.wording import suggestion

BUNDLED = Path(__file__).parents[1] / "examples"
SCHEMA = "netemu.schema.json"


def examples() -> dict[str, str]:
    """Returns the first line of each example's file, by the example's name."""
    files = sorted(BUNDLED.glob("*.yaml"))
    return {file.stem: file.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ") for file in files}


def copy_example(name: str, folder: Path) -> list[Path]:
    """Copies a scenario, the files that it names and the schema for editors into `folder`. Returns their paths."""
    from netemu.scenario.model import json_schema  # It is slow to import, and listing does not need it.

    if name not in examples():
        raise BadInput(f"there is no example {name!r}; {suggestion(name, examples())}")
    text = (BUNDLED / f"{name}.yaml").read_text(encoding="utf-8")
    inputs = {file: (BUNDLED / file).read_bytes() for file in re.findall(r"path: ([\w.-]+)", text)}
    for file in f"{name}.yaml", *inputs:
        # Examples share some inputs, so an unchanged copy of one is not in the way.
        if (target := folder / file).exists() and (file not in inputs or target.read_bytes() != inputs[file]):
            raise BadInput(f"{target} exists already; move it, or choose another folder with --out")
    contents = {
        f"{name}.yaml": f"# yaml-language-server: $schema={SCHEMA}\n{text}".encode(),
        **inputs,
        SCHEMA: json.dumps(json_schema(), indent=1).encode(),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as scratch:
            for file, content in contents.items():
                Path(scratch, file).write_bytes(content)
            for file in reversed(contents):  # The scenario comes last, as it would block a retry.
                Path(scratch, file).replace(folder / file)
    except OSError as error:
        raise BadInput(f"cannot write to {folder}: {error.strerror}") from None
    return [folder / file for file in contents]
