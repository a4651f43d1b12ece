"""Figures 10.1 and 10.3: pseudo-spectra beside real ones, and what the kernel (10.1) looks at."""

from pathlib import Path

import numpy as np

from experiments.cans import Cans, read_cans
from experiments.shared import panels
from kbf_jax.kernels import Spectral
from kbf_jax.runner.outcome import Outcome


def pseudo_spectra(seed: int, paint: Path, can: int, splines: int) -> Outcome:
    """Figure 10.1, and the mean score within a can among its real chips and among as many pseudo-spectra."""
    rng, cans = np.random.default_rng(seed), read_cans(paint)
    real = cans.measured(can)
    kinds = {"real": real, "pseudo": cans.pseudo(can, len(real), splines, rng)}
    figure, ((ax,),) = panels(1, 1, 7, 2.6)
    scorer, rows = Spectral().fit(cans.chips), []
    for (kind, spectra), style in zip(kinds.items(), ("C0-", "C1--"), strict=True):
        ax.plot(cans.chips.axis, spectra.T, style, linewidth=0.5)[0].set_label(kind)
        rows.append({"spectra": kind, "mean_score": scorer(spectra)[np.triu_indices(len(real), 1)].mean()})
    ax.set(xlabel="wavenumber (1/cm)", ylabel="absorbance", title=f"can {can}")
    ax.legend()
    return Outcome(rows, {"spectra": figure})


def nearest_can(paint: Path, can: int) -> Outcome:
    """Figure 10.3: a can and the one that scores nearest, with the points that their mask drops in grey."""
    cans, kernel = read_cans(paint), Spectral()
    scores = _mean_scores(cans, can, kernel)
    nearest = min(scores, key=scores.__getitem__)
    pair = np.array([cans.measured(number)[0] for number in (can, nearest)])
    corrected, dropped = np.split(kernel.fit(cans.chips).prepare(pair), 2, axis=1)
    ignored = dropped.all(0)

    figure, ((ax,),) = panels(1, 1, 7, 2.6)
    ax.plot(cans.chips.axis, corrected.T, color="lightgrey", linewidth=0.8)
    labels = [f"can {can}", f"can {nearest}"]
    ax.plot(cans.chips.axis, np.where(ignored, np.nan, corrected).T, linewidth=0.8, label=labels)
    ax.set(xlabel="wavenumber (1/cm)", ylabel="absorbance less baseline")
    ax.legend()
    row = {"can": can, "nearest": nearest, "mean_score": scores[nearest], "ignored": ignored.mean()}
    return Outcome(row, {"mask": figure})


def _mean_scores(cans: Cans, can: int, kernel: Spectral) -> dict[int, float]:
    """The mean score of a can's chips with those of each other can."""
    others = cans.table((other, cans.measured(other)) for other in cans.numbers if other != can)
    scores = kernel.fit(others)(others.values, cans.measured(can)).mean(1)
    return dict(zip(map(int, others.names), others.means(scores), strict=True))
