"""The file of a saved system: a zip of JSON and arrays. Loading it runs no code.

    manifest.json   the format's version, and the SHA-256 of all the other members
    record.json     what the laboratory owns, in plain values; see `record.py`
    fit.json        what was fitted from it, as a tree of this package's records
    arrays/*.npy    the arrays of both, each named by its content

The record is the format. The fit only saves the time of fitting: a release that cannot use it refits from the record.
"""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kbf_jax import __version__
from kbf_jax.errors import InputError
from kbf_jax.recipe import METHOD_VERSION, Recipe
from kbf_jax.records import field_names, fields_of
from kbf_jax.system.format_2 import record_of_format_2

FORMAT, FORMAT_VERSION = "kbf_jax system", 3
MOST_BYTES = 2**33
MOST_PACKING = 20
"""A system is written unpacked. Packing it again makes it far less than so many times smaller."""

_MANIFEST, _RECORD, _FIT, _FORMAT_2 = "manifest.json", "record.json", "fit.json", "system.json"
_INLINE = 32  # an array of up to so many finite numbers stands in the tree
_HOMES = "core preprocess kernels inference validation methods guards system objects schema"
"""The parts of the package whose records a fit may hold. They are mathematics, and touch no file."""


class Stored(NamedTuple):
    record: dict[str, Any]
    fit: Any  # None if it is another version's
    checksum: str


def pack(record: Mapping[str, Any], fit: object) -> dict[str, bytes]:
    """The members of a file, but for its manifest."""
    members: dict[str, bytes] = {}
    names: dict[int, str] = {}  # of the arrays that were met, by their identity

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
            # The tree would lose another order in memory, and with it the last digit of a sum.
            is_small = 0 < value.size <= _INLINE and not np.isfortran(value)
            if is_small and value.dtype.kind != "U" and np.isfinite(value).all():
                return {"dtype": value.dtype.name, "values": value.tolist()}
            if id(value) not in names:
                np.save(buffer := io.BytesIO(), _narrowest(value), allow_pickle=False)
                names[id(value)] = f"arrays/{hashlib.sha256(buffer.getbuffer()).hexdigest()[:16]}.npy"
                members[names[id(value)]] = buffer.getvalue()
            return {"array": names[id(value)]}
        kind = type(value)
        if kind is Recipe:
            return {"recipe": value.changes}
        if _is_at_home(kind.__module__) and (own := fields_of(value)) is not None:
            name = f"{kind.__module__}:{kind.__qualname__}"
            return {"record": name, "fields": {key: encode(item) for key, item in own.items()}}
        if kind in (tuple, list):
            return [encode(item) for item in value]
        if kind is dict and all(isinstance(key, str) for key in value):
            return {"mapping": {key: encode(item) for key, item in value.items()}}
        if kind is dict:
            return {"items": encode(list(value.items()))}
        raise InputError(
            "This system cannot be saved, because it holds code of your own, a kernel or a method, and a saved system "
            "holds only numbers. Use it without saving, or give your kernel's scores as a score matrix."
        )

    trees = {_FIT: encode(fit), _RECORD: encode(dict(record))}
    return {name: json.dumps(tree, allow_nan=False).encode() for name, tree in trees.items()} | members


def _is_at_home(module: str) -> bool:
    package, _, rest = module.partition(".")
    return package == "kbf_jax" and rest.partition(".")[0] in _HOMES.split()


def _narrowest(array: np.ndarray) -> np.ndarray:
    """In single precision, if that loses nothing. Loading widens it again."""
    if array.dtype != np.float64:
        return array
    with np.errstate(over="ignore"):
        single = array.astype(np.float32)
    return single if np.array_equal(single, array) else array


def write(members: Mapping[str, bytes], path: Path) -> None:
    """The same members always give the same bytes."""
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "sha256": _checksum(digests)}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in {_MANIFEST: json.dumps(manifest, indent=2).encode(), **members}.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr, entry.create_system = 0o644 << 16, 3
            archive.writestr(entry, data)


def _checksum(digests: Mapping[str, str]) -> str:
    """The SHA-256 of one `sha256sum` line for each member, in the order of their names."""
    lines = (f"{digests[name]}  {name}\n" for name in sorted(digests))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def stored_checksum(path: Path) -> str:
    """The one in a file's manifest."""
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(_MANIFEST))["sha256"]


def read(path: Path) -> Stored:
    try:
        manifest, members = _members(path)
        if manifest["format_version"] == 2:
            content = _decoded(members[_FORMAT_2], members, lambda name, own: {"record": name, **own})
            return Stored(record_of_format_2(content), None, manifest["sha256"])
        record = _decoded(members[_RECORD], members, _no_record)
        return Stored(
            record, _fit(members) if record["method_version"] == METHOD_VERSION else None, manifest["sha256"]
        )
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except PermissionError:
        raise InputError(f"There is no permission to read {path}.") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        EOFError,
        MemoryError,
        RuntimeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{path} is damaged, or is not a system that kbf fit saved ({error}).") from error


def _members(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The manifest; and the other members, as JSON's bytes or as arrays, once they are known to be whole."""
    with zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        if size > min(MOST_BYTES, MOST_PACKING * path.stat().st_size):
            raise InputError(
                f"{path} would unpack to {size:,} bytes. The limit for a system is {MOST_BYTES >> 30} GiB, and "
                f"{MOST_PACKING} times the size of its file."
            )
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["format"] != FORMAT:
            raise ValueError(f"its format is {manifest['format']!r}")
        if manifest["format_version"] not in (2, FORMAT_VERSION):
            raise InputError(
                f"{path} is in format {manifest['format_version']}, but kbf_jax {__version__} reads formats 2 and "
                f"{FORMAT_VERSION}. Open it with the version that wrote it, or fit it again."
            )
        digests, members = {}, {}
        # One at a time, so that the bytes of all are never held beside their arrays.
        for name in sorted(set(archive.namelist()) - {_MANIFEST}):
            data = archive.read(name)
            digests[name] = hashlib.sha256(data).hexdigest()
            members[name] = data if name.endswith(".json") else _array(data)
    if _checksum(digests) != manifest["sha256"]:
        raise InputError(f"{path} is damaged or was altered: its content does not match its checksum.")
    return manifest, members


def _array(data: bytes) -> np.ndarray:
    array = np.load(io.BytesIO(data), allow_pickle=False)
    return array.astype(float) if array.dtype == np.float32 else array


def _fit(members: Mapping[str, Any]) -> Any:
    """None if the package has since renamed or reshaped one of its records. Refitting then gives the same numbers."""
    try:
        return _decoded(members[_FIT], members, _record_of_the_package)
    except (ImportError, AttributeError, TypeError):
        return None


def _record_of_the_package(name: str, own: dict[str, Any]) -> Any:
    module, _, kind = name.partition(":")
    if not _is_at_home(module):
        raise ValueError(f"it holds a {name}")
    record = getattr(import_module(module), kind)
    # A field that is missing must not take today's default.
    if record.__module__ != module or set(own) != set(field_names(record)):
        raise TypeError(name)
    return record(**own)


def _no_record(name: str, own: dict[str, Any]) -> Any:
    raise ValueError(f"its record holds a {name}")


def _decoded(tree: bytes, arrays: Mapping[str, Any], build: Callable[[str, dict[str, Any]], Any]) -> Any:
    def decode(node: Any) -> Any:
        match node:
            case list():
                return tuple(map(decode, node))
            case {"float": text}:
                return float(text)
            case {"dtype": dtype, "values": values}:
                return np.array(values, dtype)
            case {"array": name}:
                return arrays[name]
            case {"mapping": dict(items)}:
                return {key: decode(item) for key, item in items.items()}
            case {"items": items}:
                return dict(decode(items))
            case {"recipe": dict(changes)}:
                return Recipe(**changes)
            case {"record": name, "fields": dict(own)}:
                return build(name, {key: decode(item) for key, item in own.items()})
        return node

    return decode(json.loads(tree))
