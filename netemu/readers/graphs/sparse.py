"""Reads a square matrix from Matrix Market or MATLAB, with SciPy. Both number their rows from 1."""

import io
import math

import numpy as np
from scipy import io as formats
from scipy.sparse import coo_array

from netemu.core.errors import BadInput
from netemu.core.limits import within_limit
from netemu.core.wording import some
from netemu.readers.inputs import Input

MATRIX_FORMATS = {".mtx": "Matrix Market", ".mat": "MATLAB"}


def read_sparse(file: Input, suffix: str, variable: str | None) -> coo_array:
    within_limit("bytes in a graph file", file.size)
    try:
        with file.open() as stream:
            data = stream.read()
        matrix = coo_array(_matlab(file.name, data, variable) if suffix == ".mat" else _market(data))
    except BadInput:
        raise
    except NotImplementedError:
        raise BadInput(
            f"{file.name} is in MATLAB's v7.3 format, which netemu does not read; save it with -v7"
        ) from None
    except Exception as error:  # SciPy may raise almost anything for a damaged file.
        raise BadInput(f"{file.name} cannot be read as a matrix: {error}") from None
    if matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise BadInput(f"{file.name} has {matrix.shape[0]} rows and {matrix.shape[1]} columns; it must be square")
    if not np.isfinite(matrix.data).all() or matrix.dtype.kind == "c":
        raise BadInput(f"{file.name} must hold only real, finite numbers")
    matrix.eliminate_zeros()
    return matrix.astype(float)


def _market(data: bytes) -> object:
    data = b"\n".join([*data.removeprefix(b"\xef\xbb\xbf").strip().splitlines(), b""])
    rows, columns, entries, *_ = formats.mminfo(io.BytesIO(data))
    within_limit("sensors", max(rows, columns))
    within_limit("links", entries)
    return formats.mmread(io.BytesIO(data))


def _matlab(name: str, data: bytes, variable: str | None) -> object:
    found = {each: (shape, kind) for each, shape, kind in formats.whosmat(io.BytesIO(data))}
    numeric = {each: shape for each, (shape, kind) in found.items() if kind not in ("cell", "struct", "char")}
    square = [each for each, shape in numeric.items() if len(shape) == 2 and shape[0] == shape[1] != 1]
    if variable not in square and (variable or len(square) != 1):
        choice = f"which has {some(square, 8)}" if square else "which has none"
        raise BadInput(f"must name one square matrix of {name}, {choice}", "variable")
    shape, kind = found[variable := variable or square[0]]
    within_limit("sensors", shape[0])
    if kind not in ("sparse", "logical"):
        within_limit("bytes in a table, unpacked", 8 * math.prod(shape))
    return formats.loadmat(io.BytesIO(data), variable_names=[variable])[variable]
