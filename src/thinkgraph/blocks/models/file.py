"""Model files: a zip of JSON and arrays, which holds data and never code."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl

from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.interop.estimators import EstimatorPredictor, FrameEncoder
from thinkgraph.blocks.models.stored_types import (
    MODEL_ATTRIBUTE_BY_KEY,
    MODEL_TAG,
    STORED_TYPE_BY_CLASS,
    STORED_TYPE_BY_TAG,
)
from thinkgraph.table_io.atomic import replace_atomically

MODEL_FORMAT = 2
"""Format 2 adds tags and optional keys to format 1, so one decoder reads both."""
MANIFEST_NAME = "thinkgraph-model.json"
MAX_MODEL_BYTES = 4 * 10**9
MAX_MANIFEST_BYTES = 500 * 10**6


class Validatable(Protocol):
    def validate(self) -> None: ...


def write_model_file(model: Validatable, path: Path) -> None:
    """Write the `Model` to `path` atomically. Equal models give identical bytes.

    Raises:
        BlockError: A step holds Python code, or the model exceeds the size limits.
    """
    members: dict[str, bytes] = {}
    encoded = {MODEL_TAG: _encode_fields(model, MODEL_ATTRIBUTE_BY_KEY, members)}
    manifest = json.dumps({"format": MODEL_FORMAT, "model": encoded}).encode()
    _require_size_limits(path, len(manifest), sum(map(len, members.values())))
    path.parent.mkdir(parents=True, exist_ok=True)
    with replace_atomically(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in {MANIFEST_NAME: manifest, **members}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_model_file[T: Validatable](path: Path, model_class: Callable[..., T]) -> T:
    """Return the validated instance of `model_class` that is stored at `path`.

    Raises:
        BlockError: The file is unreadable, not a model, damaged, too large, or of a newer format.
    """
    wrong_format = BlockError(
        f'"{path.name}" is not a thinkgraph model. Models are written by the save_model block; '
        "pickle and joblib files are never opened, since they can run code."
    )
    try:
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                raise wrong_format
            with zipfile.ZipFile(file) as archive:
                if MANIFEST_NAME not in archive.namelist():
                    raise wrong_format
                model = model_class(**_read_model_fields(path, archive))
        model.validate()
    except BlockError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise BlockError(f'"{path}" cannot be read: {error.strerror}.') from None
    # Corruption can raise any exception of zipfile, json, NumPy, SciPy or polars.
    except (Exception, pl.exceptions.PanicException) as error:
        raise BlockError(f'"{path.name}" is a damaged model: {error}') from None
    return model


def _read_model_fields(path: Path, archive: zipfile.ZipFile) -> dict[str, Any]:
    total_bytes = sum(member.file_size for member in archive.infolist())
    _require_size_limits(path, archive.getinfo(MANIFEST_NAME).file_size, total_bytes)
    manifest = json.loads(archive.read(MANIFEST_NAME))
    if manifest["format"] > MODEL_FORMAT:
        raise BlockError(
            f'"{path.name}" has model format {manifest["format"]}, which is newer than the '
            f"format {MODEL_FORMAT} that this thinkgraph reads. Upgrade thinkgraph."
        )
    fields = _decode_value({"map": manifest["model"][MODEL_TAG]}, archive, set(archive.namelist()))
    return {MODEL_ATTRIBUTE_BY_KEY[key]: value for key, value in fields.items()}


def _require_size_limits(path: Path, manifest_bytes: int, total_bytes: int) -> None:
    if manifest_bytes > MAX_MANIFEST_BYTES or total_bytes > MAX_MODEL_BYTES:
        raise BlockError(
            f'"{path.name}" is too large for a model: the limits are 4 GB of arrays and 500 MB '
            "of text, uncompressed."
        )


def _encode_fields(
    value: object, attribute_by_key: Mapping[str, str], members: dict[str, bytes]
) -> dict[str, Any]:
    return {
        key: _encode_value(getattr(value, name), members) for key, name in attribute_by_key.items()
    }


def _encode_value(value: Any, members: dict[str, bytes]) -> Any:
    """`value` as JSON. Arrays and frames are added to `members`, and referenced by name."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        items = [_encode_value(item, members) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, Mapping):
        return {"map": {key: _encode_value(item, members) for key, item in value.items()}}
    if isinstance(value, date):
        return {type(value).__name__: value.isoformat()}
    if isinstance(value, np.ndarray | pl.DataFrame):
        content = io.BytesIO()
        if isinstance(value, np.ndarray):
            np.save(content, value, allow_pickle=False)
        else:
            value.write_parquet(content)
        tag = "npy" if isinstance(value, np.ndarray) else "parquet"
        members[name := f"{len(members)}.{tag}"] = content.getvalue()
        return {tag: name}
    if type(value).__name__ == "csr_array":
        return {
            "csr": _encode_value([value.data, value.indices, value.indptr, value.shape], members)
        }
    if isinstance(value, EstimatorPredictor | FrameEncoder):
        raise BlockError(
            "the model holds a scikit-learn estimator, and a model file holds no code. Train a "
            "built-in learner, or store the model with pickle if you control where it is loaded."
        )
    if (stored := STORED_TYPE_BY_CLASS.get(type(value))) is None:
        raise BlockError(
            f"the model has a part made by Python code ({type(value).__name__}), and a model "
            "file holds no code. Use built-in blocks, such as formula, for that step."
        )
    return {stored.tag: _encode_fields(value, stored.attribute_by_key, members)}


def _decode_value(value: Any, archive: zipfile.ZipFile, unread_members: set[str]) -> Any:
    if isinstance(value, list):
        return [_decode_value(item, archive, unread_members) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "tuple":
        return tuple(_decode_value(content, archive, unread_members))
    if tag in ("date", "datetime"):
        return (date if tag == "date" else datetime).fromisoformat(content)
    if tag in ("npy", "parquet"):
        # Each member is read once, so the limit on the file's size also limits memory.
        unread_members.remove(content)
        member = io.BytesIO(archive.read(content))
        return np.lib.format.read_array(member) if tag == "npy" else pl.read_parquet(member)
    if tag == "csr":
        from scipy.sparse import csr_array

        *arrays, shape = _decode_value(content, archive, unread_members)
        matrix = csr_array(tuple(arrays), shape)
        matrix.check_format(full_check=True)
        return matrix
    if tag != "map" and tag not in STORED_TYPE_BY_TAG:
        raise ValueError(f'unknown type tag "{tag}"')
    fields = {key: _decode_value(item, archive, unread_members) for key, item in content.items()}
    if tag == "map":
        return fields
    stored = STORED_TYPE_BY_TAG[tag]
    return stored.python_type(**{stored.attribute_by_key[key]: fields[key] for key in fields})
