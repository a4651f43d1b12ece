"""The built-in studies, each on a few well-separated sources."""

import numpy as np
import pandas as pd
import pytest

from kbf_jax.runner.run import run


@pytest.fixture(autouse=True)
def tables(tmp_path):
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 5, (15, 2))
    for name, sources, size in (("population", range(12), 4), ("known", (12, 13), 5), ("trace", (12,), 2)):
        source = np.repeat(sources, size)
        table = pd.DataFrame(rng.normal(centres[source], 0.2), columns=["x", "y"])
        table.assign(source=[f"s{i}" for i in source]).to_csv(tmp_path / f"{name}.csv", index=False)


def test_compare(write, out):
    config = """
        study = "compare"
        model = "mvkd"
        data = { population = "population.csv", known = "known.csv", trace = "trace.csv" }
    """
    factors = run(write("config.toml", config), out).set_index("known")["log10_bf"]
    assert factors["s12"] > 0 > factors["s13"]
    assert pd.read_csv(out / "summary.csv").query("quantity == 'log10_bf'")["mean"].size == 2


def test_classify(write, out):
    config = """
        study = "classify"
        data = { known = "known.csv", trace = "trace.csv" }
    """
    probability = run(write("config.toml", config), out).set_index("source")["probability"]
    assert probability.idxmax() == "s12"
    assert probability.sum() == pytest.approx(1)


def test_validate(write, out):
    config = """
        study = "validate"
        jobs = 1
        model = "mvkd"
        data.population = "population.csv"
        settings.trace_size = 1
        grid.known_size = [1, 2]
    """
    results = run(write("config.toml", config), out)
    assert results[["known_size", "model"]].to_numpy().tolist() == [[1, "mvkd"], [2, "mvkd"]]
    assert (results["cllr"] < 1).all()
