"""Small two-level data sets with known truth."""

import numpy as np
import pandas as pd


def sources(r, n, p=4, seed=0, within=0.15, prefix="s"):
    """r sources of n objects (one number, or one for each source)."""
    rng, sizes = np.random.default_rng(seed), np.broadcast_to(n, r)
    values = np.repeat(rng.normal(size=(r, p)), sizes, axis=0) + within * rng.normal(size=(sizes.sum(), p))
    table = pd.DataFrame(values, columns=[f"f{j}x" for j in range(p)])
    table.insert(0, "source", np.repeat([f"{prefix}{i}" for i in range(r)], sizes))
    return table


def split(table, known):
    """Each source's first rows as a known set, and the rest as a trace set."""
    first = table.groupby("source").cumcount() < known
    return table[first], table[~first]


def case(r=30, n=5, cases=4, known=3, **settings):
    """A population, and known and trace sets whose labels give the truth."""
    return sources(r, n, **settings), *split(sources(cases, n, **settings | {"seed": 99}, prefix="c"), known)


def features(table):
    return table.drop(columns="source").to_numpy()


def changed(table, values):
    return pd.concat([table[["source"]], pd.DataFrame(values, table.index, table.columns[1:])], axis=1)


def as_scores(score, *tables):
    """A score matrix, and tables of positions in it."""
    x = np.vstack([features(table) for table in tables])
    starts = np.cumsum([0, *map(len, tables)])
    return score(x), [
        (start + np.arange(len(t)), t["source"].to_numpy()) for start, t in zip(starts, tables, strict=False)
    ]


def truth(result):
    return (result.table["known"] == result.table["trace"]).to_numpy()


def comparisons(r, seed=0):
    """Every pair of r sources, and each with itself three times. Scores are N(3, 1) within a source, else N(0, 1)."""
    first, second = np.hstack([np.triu_indices(r, 1), np.tile(np.arange(r), (2, 3))])
    same = (first == second).astype(int)
    score = np.random.default_rng(seed).normal(3.0 * same)
    return pd.DataFrame(
        {"first": first.astype(str), "second": second.astype(str), "score": score, "same": same}
    )
