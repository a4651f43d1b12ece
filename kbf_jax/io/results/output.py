"""Output folders and files: written whole or not at all, by one run at a time, and never over results unasked."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from kbf_jax.errors import InputError
from kbf_jax.io.results.store import POSTERIOR, RECORD, PathLike, read_json, sha256

MANIFEST = ".kbf-files.json"
"""The checksum of each file that a run wrote, so that the next can tell them from the user's."""

DIAGNOSTICS = "diagnostics"
"""The folder beside a posterior in which its plots are drawn. They would mislead beside a later run's."""

_MAPPINGS = re.compile(r"mapping(-\d+)?\.toml")
_LOCK, _STAGING, _PARTIAL = ".kbf-lock", ".kbf-staging-", ".partial"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write into an error that names the place."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror or error}.") from error


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` if the block ends without an error."""
    partial = path.with_name(f".{path.name}.{os.getpid()}{_PARTIAL}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("ab") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Hold a folder for this run alone. The operating system ends the claim of a run that is killed."""
    from filelock import FileLock, Timeout

    if out.is_file():
        raise InputError(f"Cannot use {out} as the output folder: it is a file.")
    created = not out.exists()
    with ExitStack() as held:
        with writing(out):
            out.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(FileLock(out / _LOCK, blocking=False))
            except Timeout:
                raise InputError(
                    f"Another run is writing to {out}. Wait for it, or choose another --out."
                ) from None
            _clear_away_a_killed_run(out)
        try:
            yield
        finally:
            with suppress(OSError):
                (out / _LOCK).unlink()
                if created:
                    out.rmdir()


def holds_anything(out: Path) -> bool:
    """Whether a folder has more in it than what a run needs while it works, and the mappings of runs that stopped."""
    return out.is_dir() and any(
        not (_is_scratch(each.name) or _MAPPINGS.fullmatch(each.name)) for each in out.iterdir()
    )


def mapping_name(out: Path, text: str, overwrite: bool, given: object) -> str:
    """For a mapping.toml in `out`. An earlier one may hold the user's answers, and the `given` one certainly does."""
    in_use = Path(given).expanduser().resolve() if isinstance(given, str) else None
    paths = (out / ("mapping" + f"-{n}" * (n > 1) + ".toml") for n in count(1))
    free = (
        p
        for p in paths
        if not p.exists() or p.read_bytes() == text.encode() or (overwrite and p.resolve() != in_use)
    )
    return next(free).name


def _is_scratch(name: str) -> bool:
    return name == _LOCK or name.startswith(_STAGING) or (name.startswith(".") and name.endswith(_PARTIAL))


def _clear_away_a_killed_run(out: Path) -> None:
    """If it died while putting its results in place, they go, and the earlier ones are put back."""
    for staging in out.glob(f"{_STAGING}*"):
        # The manifest moves last, so while it is there the work was not finished.
        if written := read_json(staging / "new" / MANIFEST):
            for name in written:
                if not (staging / "new" / name).exists() and (out / name).resolve().is_relative_to(
                    out.resolve()
                ):
                    (out / name).unlink(missing_ok=True)
            earlier = [path for path in (staging / "old").rglob("*") if path.is_file()]
            _move_all([(path, out / path.relative_to(staging / "old")) for path in earlier])
        shutil.rmtree(staging, ignore_errors=True)


def check_output(out: PathLike, overwrite: bool) -> None:
    """Fail before any work is done if the results could not be put in `out`."""
    out = Path(out)
    nearest = next(path for path in (out.absolute(), *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder, so the results cannot go in {out}.")
    if not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
        raise InputError(f"There is no permission to write in {nearest}. Choose another --out.")
    if not overwrite and holds_anything(out):
        raise InputError(
            f"{out} is not empty. Choose another --out, or replace its results with --overwrite."
        )


@contextmanager
def output_folder(out: PathLike, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty folder, whose files move to `out` if the block ends without an error.

    The earlier run's files go, unless the user has changed them or they are among the `inputs` of the
    new run's record. A user's file goes only if the run writes one of the same name.
    """
    out = Path(out)
    check_output(out, overwrite)
    with claimed(out), writing(out):
        check_output(out, overwrite)  # another run may have finished meanwhile
        # Inside `out`, so that every move is a rename on one file system, and the files get its permissions.
        staging = out.resolve() / f"{_STAGING}{os.getpid()}"
        try:
            (staging / "new").mkdir(parents=True)
            yield staging / "new"
            _publish(staging / "new", staging.parent, staging / "old")
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _publish(new: Path, out: Path, aside: Path) -> None:
    written = {p.relative_to(new).as_posix(): sha256(p) for p in sorted(new.rglob("*")) if p.is_file()}
    inputs = _input_paths(new)
    for name in written:
        if (out / name).is_dir() or (out / name in inputs and sha256(out / name) != written[name]):
            raise InputError(
                f"The results would replace {out / name}, which is an input or a folder. Choose another --out."
            )
    stale = [
        name
        for name, digest in _written_earlier(out).items()
        if name not in written
        and (path := (out / name).resolve()).is_relative_to(out)
        and path.is_file()
        and not any(map(path.is_relative_to, inputs))
        and sha256(path) == digest
    ]
    (new / MANIFEST).write_text(json.dumps(written, indent=2), encoding="utf-8")
    names = [*written, MANIFEST]
    moves = [(out / name, aside / name) for name in stale + names if os.path.lexists(out / name)]
    _move_all(moves + [(new / name, out / name) for name in names])
    for name in stale:
        for folder in Path(name).parents[:-1]:
            with suppress(OSError):
                (out / folder).rmdir()


def _written_earlier(out: Path) -> dict[str, str]:
    """The checksums of the earlier run's files, and of the plots that were drawn from its posterior."""
    files, plots = read_json(out / MANIFEST), read_json(out / DIAGNOSTICS / MANIFEST)
    if POSTERIOR in files and plots:
        plots[MANIFEST] = sha256(out / DIAGNOSTICS / MANIFEST)
        files |= {f"{DIAGNOSTICS}/{name}": digest for name, digest in plots.items()}
    return files


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move or, after an error or an interrupt, none."""
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
    except BaseException as error:
        for source, target in reversed(begun):
            if not os.path.lexists(source) and os.path.lexists(target):
                target.replace(source)
        if isinstance(error, OSError):
            raise InputError(
                f"The results could not be put in place ({error}). Is a file still open?"
            ) from error
        raise


def _input_paths(folder: Path) -> set[Path]:
    """The tables, the mapping and the systems that a run read. A fit's own `system` is its result."""
    record = read_json(folder / RECORD)
    entries = [*record["inputs"].values()] if isinstance(record.get("inputs"), dict) else []
    if isinstance(read := record.get("read"), dict) and isinstance(read.get("mapping"), str):
        entries.append({"path": read["mapping"]})
    entries.append(record.get("previous" if record.get("command") == "fit" else "system"))
    return {Path(e["path"]).expanduser().resolve() for e in entries if isinstance(e, dict) and e.get("path")}
