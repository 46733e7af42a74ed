"""Conversion of matrices for the `factorization` route, and of its response to arrays or data frames."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
lazy import pandas as pd

from levy_client.frames import get_columns, is_frame, is_pandas_frame

# A dense count matrix is sent as triplets if it has this many entries, and at most this fraction are not zero.
_MIN_SPARSE_SIZE = 1_000_000
_MAX_SPARSE_DENSITY = 0.25
_MAX_DENSE_SIZE = 50_000_000


def encode_request(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of a request with its matrix and its `loadings` in their JSON form."""
    request = dict(fields)
    if "data" in request:
        data = request["data"]
        members = dict(data) if isinstance(data, Mapping) else {"matrix": data}
        members |= {name: request.pop(name) for name in ("labels", "covariates") if name in request}
        if "matrix" in members:
            is_plain_fit = "covariates" not in members and "loadings" not in request
            allows_sparse = is_plain_fit and request.get("likelihood") != "gaussian"
            members = _encode_matrix(members.pop("matrix"), allows_sparse) | members
        request["data"] = members
    loadings: Any = request.get("loadings")
    if is_frame(loadings):
        request["loadings"] = _convert_to_array(loadings)
        if not (is_pandas_frame(loadings) and _is_default_index(loadings.columns)):
            request.setdefault("loading_labels", _get_labels(loadings))
        if factor_names := _get_row_labels(loadings):
            request.setdefault("factor_names", factor_names)
    return request


def decode_response(document: dict[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return a response with its matrices as arrays, or as data frames if the request's `fields` had one."""
    result = dict(document)
    for name in ("loadings", "scores", "fitted", "noise", "offsets"):
        if result.get(name) is not None:
            result[name] = np.array(result[name], dtype=float)
    # With no factors, JSON does not give the number of columns.
    result["loadings"] = result["loadings"].reshape(result["factor_count"], len(result["labels"]))
    if result.get("imputed"):
        result["imputed"] = {name: np.array(values) for name, values in result["imputed"].items()}

    data = fields.get("data")
    matrix = data.get("matrix") if isinstance(data, Mapping) else data
    if any(map(is_pandas_frame, (matrix, fields.get("file"), fields.get("loadings")))):
        result |= _build_frames(result, matrix, fields.get("loadings"))
    return result


def _build_frames(result: Mapping[str, Any], matrix: Any, known_loadings: Any) -> dict[str, Any]:
    features, observations = pd.Index(result["labels"]), result.get("observation_names")
    if is_pandas_frame(matrix):
        observations = matrix.index
        if _get_labels(matrix) == result["labels"]:
            features = matrix.columns
    factors = pd.Index([factor["name"] for factor in result["factors"]], name="factor")
    if is_pandas_frame(known_loadings):
        factors = known_loadings.index
    frames = {
        "loadings": pd.DataFrame(result["loadings"], factors, features),
        "scores": pd.DataFrame(result["scores"], observations, factors),
    }
    if result.get("fitted") is not None:
        frames["fitted"] = pd.DataFrame(result["fitted"], observations, features)
    for name in ("noise", "offsets"):
        if result.get(name) is not None:
            frames[name] = pd.Series(result[name], features)
    return frames


def _encode_matrix(matrix: Any, allows_sparse: bool) -> dict[str, Any]:
    """Return the members of `data` for an observation × feature matrix."""
    if hasattr(matrix, "tocoo"):
        triplets = matrix.tocoo(copy=True)
        triplets.sum_duplicates()
        if not np.isnan(stored_values := triplets.data.astype(float)).any():
            return _encode_triplets(triplets.shape, triplets.row, triplets.col, stored_values)
        # Only the dense form can mark an entry as missing.
        if math.prod(triplets.shape) > _MAX_DENSE_SIZE:
            raise ValueError(f"A sparse matrix with NaN is sent as dense, and shape {triplets.shape} is too large.")
        matrix = triplets.toarray()
    if isinstance(matrix, list):
        # The service locates a row of the wrong length, or an entry of the wrong type.
        return {"matrix": [_replace_nan(row) for row in matrix]}

    values = _convert_to_array(matrix)
    labels = {"labels": _get_labels(matrix)} if is_frame(matrix) else {}
    if observation_names := _get_row_labels(matrix):
        labels["observation_names"] = observation_names
    is_sparse = values.size >= _MIN_SPARSE_SIZE and np.count_nonzero(values) <= _MAX_SPARSE_DENSITY * values.size
    if allows_sparse and is_sparse and _are_counts(values):
        rows, columns = values.nonzero()
        return _encode_triplets(values.shape, rows, columns, values[rows, columns]) | labels
    return {"matrix": _encode_values(values)} | labels


def _encode_triplets(shape: tuple[int, ...], rows: Any, columns: Any, values: Any) -> dict[str, Any]:
    observation_count, feature_count = shape
    return {
        "observations": observation_count,
        # Without labels, empty columns at the end would be lost.
        "labels": [f"feature_{index}" for index in range(feature_count)],
        "row": rows,
        "column": columns,
        "value": _encode_values(values),
    }


def _encode_values(values: Any) -> Any:
    """Return an array that serializes compactly, with null for NaN."""
    is_missing = np.isnan(values)
    filled = np.where(is_missing, 0, values)
    return np.ma.array(filled.astype(np.int64) if _are_counts(filled) else filled, mask=is_missing)


def _are_counts(values: Any) -> bool:
    return bool(((values >= 0) & (values < 2**53) & (values == np.floor(values))).all())


def _replace_nan(row: Any) -> Any:
    if not isinstance(row, list | tuple | np.ndarray):
        return row
    return [None if isinstance(item, float | np.floating) and np.isnan(item) else item for item in row]


def _convert_to_array(matrix: Any) -> Any:
    """Return a two-dimensional float array, with NaN for every missing or masked entry."""
    try:
        if is_pandas_frame(matrix):
            values = matrix.to_numpy(dtype=float, na_value=np.nan)
        elif is_frame(matrix):
            values = np.column_stack([np.asarray(column, dtype=float) for column in get_columns(matrix).values()])
        else:
            values = np.asarray(np.ma.asarray(matrix, dtype=float).filled(np.nan))
    except (TypeError, ValueError) as error:
        remedy = "Move any row labels to the index, or give a table as file=."
        raise TypeError(f"The matrix must contain only numbers ({error}). {remedy}") from error
    if values.ndim != 2:
        raise ValueError(f"The matrix has shape {values.shape}. Give one with two dimensions.")
    return values


def _get_labels(frame: Any) -> list[str]:
    return [str(name) for name in getattr(frame, "column_names", frame.columns)]


def _get_row_labels(frame: Any) -> list[str] | None:
    """Return the index of a pandas frame as text, unless it only numbers the rows."""
    if not is_pandas_frame(frame) or _is_default_index(frame.index):
        return None
    return [str(label) for label in frame.index]


def _is_default_index(index: Any) -> bool:
    return bool(index.equals(pd.RangeIndex(len(index))))
