"""The real data sets: downloaded from their makers, checked, and written as population, known and trace."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from kbf_jax import progress
from kbf_jax.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

ROLES = ("population", "known", "trace")


@dataclass(frozen=True)
class PublishedData:
    """A data set as its makers published it.

    Attributes:
        description, credit, licence: for the user to read.
        url: the folder of the original files, at a fixed commit.
        checksums: the SHA-256 of each original, by file name.
        suffix: of the three tables.
        split: makes the tables, by role, from the originals in the order of `checksums`.
    """

    description: str
    credit: str
    licence: str
    url: str
    checksums: Mapping[str, str]
    suffix: str
    split: Callable[[Sequence[Path]], dict[str, pd.DataFrame]]


def _checksums(name: str) -> dict[str, str]:
    lines = (
        (resources.files("kbf_jax.io.downloads") / f"{name}.sha256").read_text(encoding="utf-8").splitlines()
    )
    return {file: digest for digest, file in (line.split(maxsplit=1) for line in lines)}


def _split_glass(originals: Sequence[Path]) -> dict[str, pd.DataFrame]:
    """The set comes split. Its training windows are not the other files' windows of the same numbers."""
    import pandas as pd

    from kbf_jax.io.load import load
    from kbf_jax.io.options import ReadOptions

    files = dict(zip(ROLES, originals[:3], strict=True))
    frames = {}
    for role, table in load(files, ReadOptions(source_column="Item")).tables.items():
        prefix = "train" if role == "population" else "val"
        labels = [f"{prefix}{int(item):03d}" for item in table.labels]
        frames[role] = pd.DataFrame(table.values, index=labels, columns=list(table.features))
    return frames


def _split_paint(originals: Sequence[Path]) -> dict[str, pd.DataFrame]:
    """Absorbance at every fourth wavenumber. Odd cans are the population; even ones give 4 + 3 chips."""
    import numpy as np
    import pandas as pd

    chips: dict[str, list[pd.DataFrame]] = {role: [] for role in ROLES}
    wavenumbers = [f"{x:.3f}" for x in np.loadtxt(originals[0], delimiter=",", usecols=0)[::4]]
    for number, path in enumerate(progress.track(originals, "Converting the spectra"), 1):
        percent = np.loadtxt(path, delimiter=",", usecols=range(1, 8))[::4].T
        absorbance = np.round(-np.log10(percent / 100), 5)
        can = pd.DataFrame(absorbance, index=[f"can{number:03d}"] * len(percent), columns=wavenumbers)
        if number % 2:
            chips["population"].append(can)
        else:
            chips["known"].append(can.iloc[:4])
            chips["trace"].append(can.iloc[4:])
    return {role: pd.concat(cans) for role, cans in chips.items()}


DATASETS = {
    "glass-nfi": PublishedData(
        description="Float glass: 10 log concentrations by LA-ICP-MS, in 659 population and 320 case sources",
        credit="Netherlands Forensic Institute; Vergeer et al. 2016, van Es et al. 2017",
        licence="Apache-2.0",
        url="https://raw.githubusercontent.com/NetherlandsForensicInstitute/elemental_composition_glass/"
        "acc6a83d47b4801d002087be3b127d5ecc05e19e",
        checksums=_checksums("glass-nfi"),
        suffix=".csv",
        split=_split_glass,
    ),
    "paint-ftir": PublishedData(
        description="House paint: FTIR spectra of 7 chips from each of 166 cans",
        credit="Cyril Muehlethaler; Ausdemore et al., J. Chemometrics 2020",
        licence="GPL-2, as stated for the repository that holds the files",
        url="https://raw.githubusercontent.com/maausdemore/TwoStageApproach_BayesianPValue/"
        "f2b510f0206e7a1fa63066459c66ddef1754e28b/0_Cyril_Sources_168_Samples_Transmittance_1",
        checksums=_checksums("paint-ftir"),
        suffix=".csv.gz",
        split=_split_paint,
    ),
}


def data_folder() -> Path:
    """Where the real data is kept: $KBF_DATA, or else the user's cache folder."""
    import platformdirs

    return Path(os.environ.get("KBF_DATA") or platformdirs.user_cache_dir("kbf_jax")).expanduser()


def fetch(name: str, folder: str | os.PathLike[str] | None = None, base_url: str | None = None) -> Path:
    """Make sure that FOLDER/NAME holds a data set's three tables, and return that folder.

    Args:
        name: a key of `DATASETS`.
        folder: defaults to `data_folder()`. The originals are kept in FOLDER/originals/NAME, and those
            already there are not downloaded again.
        base_url: a mirror that serves BASE_URL/NAME/FILE; defaults to $KBF_DATA_URL, else the makers' own.
    """
    from kbf_jax.io.results.output import whole_file  # it brings NumPy, and `kbf --help` imports this module

    if name not in DATASETS:
        raise InputError(f"There is no data set {name!r}. Choose from {', '.join(DATASETS)}.")
    data = DATASETS[name]
    root = data_folder() if folder is None else Path(folder)
    tables = {role: root / name / f"{role}{data.suffix}" for role in ROLES}
    if all(path.is_file() for path in tables.values()):
        return root / name
    mirror = base_url or os.environ.get("KBF_DATA_URL")
    url = f"{mirror.rstrip('/')}/{name}" if mirror else data.url
    try:
        frames = data.split(_download(data, url, root / "originals" / name))
        for role, path in tables.items():
            with whole_file(path) as partial:
                compression = "gzip" if path.suffix == ".gz" else None
                frames[role].to_csv(
                    partial, index_label="source", lineterminator="\n", compression=compression
                )
    except OSError as error:
        raise InputError(f"The data cannot be kept in {root} ({error}). Set KBF_DATA to another.") from error
    return root / name


def _download(data: PublishedData, url: str, folder: Path) -> list[Path]:
    import pooch

    folder.mkdir(parents=True, exist_ok=True)
    wanted = [
        file
        for file, digest in data.checksums.items()
        if not (folder / file).is_file() or pooch.file_hash(folder / file) != digest
    ]
    urls = {file: f"{url}/{quote(file)}" for file in wanted}
    store = pooch.Pooch(folder, base_url="", registry=dict(data.checksums), urls=urls)
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")  # it would print a line for each file
    try:
        for done, file in enumerate(progress.track(wanted, "Downloading")):
            try:
                store.fetch(file)
            except (OSError, ValueError) as error:
                raise InputError(_by_hand(error, urls[file], wanted[done:], data.url, folder)) from error
    finally:
        logger.setLevel(level)
    return [folder / file for file in data.checksums]


def _by_hand(error: Exception, url: str, files: list[str], origin: str, folder: Path) -> str:
    if "hash" in str(error) and not isinstance(error, OSError):
        reason = "does not have the published checksum"
    else:
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"could not be downloaded ({f'HTTP {status}' if status else type(error).__name__})"
    names = [
        f"{file} (the copy there has another checksum)" if (folder / file).exists() else file
        for file in files
    ]
    return "\n".join(
        [
            f"{url} {reason}. To do without the download, get these files from",
            f"  {origin}/",
            f"put them in\n  {folder}\nand run the command again:",
            *(f"  {name}" for name in names),
        ]
    )
