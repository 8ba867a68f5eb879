"""Ray puts the driver's working folder and its script's first on each worker's path, where a stray `netemu/` or
`coverage.py` would be imported in place of the real one. These guard a Ray that netemu did not start."""

import os
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from pathlib import Path

from netemu.core.errors import RunFailed
from netemu.engines.ray.start.launch import PACKAGE

# numba imports this if it can, so it need not be among the driver's modules.
OPTIONAL_IMPORTS = {"coverage"}


def _added_folders() -> list[str]:
    script_folder = os.path.dirname(os.path.realpath(sys.argv[0]))
    return [os.getcwd(), *([script_folder] if script_folder in sys.path else [])]


def hiding_hook() -> Callable[[], None]:
    """What a worker runs first, so that it finds nothing in those folders, unless netemu itself is from there."""
    folders = {folder for folder in _added_folders() if Path(folder).resolve() != PACKAGE.parent.resolve()}
    # In a Ray Job, each node has its own copy of the working folder.
    copied = "working_dir_files" in Path.cwd().parts and os.getcwd() in folders

    # This is nested so that Ray sends its code, as the worker cannot trust an import yet.
    def hide_folders() -> None:
        import os
        import sys
        from importlib.machinery import FileFinder

        hidden = {*folders, os.getcwd(), "."} if copied else folders

        def empty_finder(folder: str) -> FileFinder:
            if folder not in hidden:
                raise ImportError
            return FileFinder(os.devnull)

        sys.path_hooks.insert(0, empty_finder)
        for folder in hidden:
            sys.path_importer_cache.pop(folder, None)

    return hide_folders


def refuse_shadows() -> None:
    """Raises if workers would import a stray file. It is for a Ray that is running, whose path cannot be changed."""
    for name in sorted(OPTIONAL_IMPORTS | set(filter(_is_library, list(sys.modules)))):
        theirs = PathFinder.find_spec(name, _added_folders())
        if not theirs or not theirs.origin:
            continue
        ours = getattr(sys.modules.get(name), "__file__", None)
        if not ours or os.path.realpath(ours) != os.path.realpath(theirs.origin):
            raise RunFailed(
                f"Ray's workers would import {theirs.origin} in place of the module {name}. Rename that file, or "
                "start Ray from another folder, or leave starting Ray to netemu"
            )


def _is_library(name: str) -> bool:
    """Tells a library from the caller's own modules, which no actor imports."""
    if "." in name or name == "__main__" or not (file := getattr(sys.modules.get(name), "__file__", None)):
        return False
    return name == "netemu" or name in sys.stdlib_module_names or "-packages" in str(file)
