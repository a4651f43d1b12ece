"""The file of a saved system: a zip of JSON and arrays. Loading it runs no code.

    manifest.json   the format's version, and the SHA-256 of all the other members
    system.json     a tree of records, each under one of the names below
    arrays/N.npy    the arrays that are too large to stand in the tree

A name and its record's fields are the format. A change to either, or to what a record computes from them, needs
a new version and a migration.
"""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from kbf_jax import __version__
from kbf_jax.errors import InputError
from kbf_jax.records import field_names, fields_of

FORMAT, FORMAT_VERSION = "kbf_jax system", 2
MOST_BYTES = 2**33

_MANIFEST, _TREE = "manifest.json", "system.json"
_INLINE = 32  # an array of up to so many finite numbers stands in the tree
_RECORDS = {
    "core.statistics": "Statistics",
    "guards.geometry": "Geometry",
    "guards.limits": "Limits Yardstick",
    "guards.new_feature": "NewFeatures",
    "guards.out_of_range": "Ranges",
    "guards.peak": "Peaks",
    "guards.remote": "Level Remoteness Shapes",
    "guards.score_range": "ScoreRange",
    "guards.shifted": "Shifts",
    "guards.survey": "Survey",
    "inference.priors": "Priors",
    "kernels.base": "Combination CombinedScores Scorer SideBySide",
    "kernels.external": "Lookup Precomputed",
    "kernels.profiles": "Euclidean Profiles",
    "kernels.sliding": "BestShift Sliding",
    "kernels.spectral": "LaggedScores Masked Spectral",
    "kernels.vector": "Cauchy Cosine Distance Exponential Formula Gaussian GaussianSpectral Laplacian Linear Log "
    "LogDistance Mahalanobis Polynomial Power Stretch StudentT",
    "methods.common_source": "CommonSource",
    "methods.listed_scores": "ListedScores",
    "methods.mvkd": "KernelDensity Mvkd MvkdFit",
    "methods.population": "Population",
    "methods.specific_source": "SpecificSource",
    "methods.profile": "Profile ProfileFit SlidingFit",
    "methods.profile.clusters": "Clusters",
    "methods.profile.members": "Angle Broad Closest Local Main Shape Whitened Whole",
    "methods.profile.sliding_view": "SlidingView",
    "methods.profile.source_directions": "SourceDirections",
    "methods.profile.spread": "SpreadModel",
    "methods.profile.views": "FeatureView Judges ScoreView",
    "methods.score_lr": "ScoreLr ScoreLrFit",
    "methods.score_model": "ScoreModelFit",
    "methods.streaming": "ScoredPopulation",
    "objects": "Block Objects Units",
    "preprocess.conditions": "ConditionEffects Effect",
    "preprocess.gaps": "Floors Gaps",
    "preprocess.within_source": "WithinSource",
    "preprocess.power": "BoxCox",
    "preprocess.registration": "Registration",
    "preprocess.transforms": "Chain Columns Filter NormalScores Scale SignedRoot UnitLength",
    "preprocess.whitening": "Damping Projection TwoLevel",
    "recipe": "Recipe",
    "schema": "Schema",
    "system.cohesion": "Cohesion Ruler ScoreRuler",
    "system.contents": "FittedBlock Reference Validated",
    "system.non_detects": "SharedNonDetects",
    "system.fitted": "Fitted Rehearsal",
    "system.grouping": "Grouping",
    "system.joint": "Joint",
    "system.line_ups": "LineUp Roster",
    "system.listed": "FittedList",
    "system.screen": "Screen",
    "validation.calibration": "BoundedMap Calibration WeightedSum",
    "validation.case_types": "CaseType Standing",
    "validation.copies": "Copies Register",
    "validation.folds": "Folds",
    "validation.logistic": "LinearMap",
    "validation.ordering": "Ordering",
    "validation.performance": "Performance Tally",
    "validation.pseudo_cases": "Splits",
    "validation.uncertainty": "Uncertainty",
}
_HOMES = {name: f"kbf_jax.{module}" for module, names in _RECORDS.items() for name in names.split()}


def pack(content: Any) -> dict[str, bytes]:
    """The members of the file that holds a tree of records, but for its manifest."""
    members: dict[str, bytes] = {}
    names: dict[int, str] = {}  # an array that several records share is stored once

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
            # The tree would lose another order in memory, and with it the last digit of a sum.
            is_small = 0 < value.size <= _INLINE and value.flags.c_contiguous
            if is_small and value.dtype.kind != "U" and np.isfinite(value).all():
                return {"dtype": value.dtype.name, "values": value.tolist()}
            if id(value) not in names:
                names[id(value)] = f"arrays/{len(names)}.npy"
                np.save(buffer := io.BytesIO(), _narrowest(value), allow_pickle=False)
                members[names[id(value)]] = buffer.getvalue()
            return {"array": names[id(value)]}
        kind = type(value)
        if _HOMES.get(kind.__name__) == kind.__module__ and (own := fields_of(value)) is not None:
            return {"record": kind.__name__, "fields": {name: encode(item) for name, item in own.items()}}
        if kind in (tuple, list):
            return [encode(item) for item in value]
        if kind is dict:
            return {"mapping": {key: encode(item) for key, item in value.items()}}
        raise InputError(
            "This system cannot be saved, because it holds code of your own, a kernel or a method, and a saved system "
            "holds only numbers. Use it without saving, or give your kernel's scores as a score matrix."
        )

    members[_TREE] = json.dumps(encode(content), allow_nan=False).encode()
    return members


def _narrowest(array: np.ndarray) -> np.ndarray:
    """In single precision, if that loses nothing. Loading widens it again."""
    if array.dtype != np.float64:
        return array
    with np.errstate(over="ignore"):
        single = array.astype(np.float32)
    return single if np.array_equal(single, array) else array


def write(members: Mapping[str, bytes], path: Path) -> None:
    """The same members always give the same bytes."""
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "sha256": checksum(members)}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in {_MANIFEST: json.dumps(manifest, indent=2).encode(), **members}.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr, entry.create_system = 0o644 << 16, 3
            archive.writestr(entry, data)


def checksum(members: Mapping[str, bytes]) -> str:
    """The SHA-256 of one `sha256sum` line for each member, in the order of their names."""
    return _of_digests({name: hashlib.sha256(data).hexdigest() for name, data in members.items()})


def _of_digests(digests: Mapping[str, str]) -> str:
    lines = (f"{digests[name]}  {name}\n" for name in sorted(digests))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def stored_checksum(path: Path) -> str:
    """The one in a file's manifest."""
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(_MANIFEST))["sha256"]


def read(path: Path) -> tuple[Any, str]:
    """The tree of records in a file, and its checksum."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
                raise InputError(f"{path} holds more than {MOST_BYTES >> 30} GiB, the limit for a system.")
            manifest = json.loads(archive.read(_MANIFEST))
            _require_known_format(manifest, path)
            digests, members = {}, {}
            # One at a time, so that the bytes of all are never held beside their arrays.
            for name in sorted(set(archive.namelist()) - {_MANIFEST}):
                data = archive.read(name)
                digests[name] = hashlib.sha256(data).hexdigest()
                members[name] = data if name == _TREE else _array(data)
        if _of_digests(digests) != manifest["sha256"]:
            raise InputError(f"{path} is damaged or was altered: its content does not match its checksum.")
        return _unpack(members), manifest["sha256"]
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
        RuntimeError,
        KeyError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{path} is damaged, or is not a system that kbf fit saved ({error}).") from error


def _require_known_format(manifest: Any, path: Path) -> None:
    if manifest["format"] != FORMAT:
        raise ValueError(f"its format is {manifest['format']!r}")
    if manifest["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"{path} is in format {manifest['format_version']}, but kbf_jax {__version__} reads format "
            f"{FORMAT_VERSION}. Open it with the version that wrote it, or fit it again."
        )


def _array(data: bytes) -> np.ndarray:
    array = np.load(io.BytesIO(data), allow_pickle=False)
    return array.astype(float) if array.dtype == np.float32 else array


def _unpack(members: Mapping[str, Any]) -> Any:
    def decode(node: Any) -> Any:
        match node:
            case list():
                return tuple(map(decode, node))
            case {"float": text}:
                return float(text)
            case {"dtype": dtype, "values": values}:
                return np.array(values, dtype)
            case {"array": name}:
                return members[name]
            case {"mapping": dict(items)}:
                return {key: decode(item) for key, item in items.items()}
            case {"record": name, "fields": dict(own)}:
                kind = getattr(import_module(_HOMES[name]), name)
                # A field that is missing must not take today's default.
                if set(own) != set(field_names(kind)):
                    raise ValueError(f"a record {name} has other fields than it should")
                return kind(**{key: decode(item) for key, item in own.items()})
        return node

    return decode(json.loads(members[_TREE]))
