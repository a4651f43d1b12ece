import base64
import html
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from kbf_jax.api.compare import compare
from kbf_jax.inference.trees import to_tree
from kbf_jax.report.save import save

HOSTILE = [
    "<script>window.hit = 1</script>",
    '"><img src="stray.png" onerror="window.hit = 1">',
    r"$\frac$",
    "東京の窓",
    "x" * 3000,
    "=1+1",
    "{{ 7 * 7 }}",
    "a\u202eb\x07c",
]


@pytest.fixture(scope="session")
def hostile():
    return HOSTILE


@pytest.fixture(scope="session")
def tables():
    """Makes a population, and known and trace sets that share their sources."""

    def make(cases=("window",), features=("Na", "Mg", "Al"), sources=24, size=5):
        rng = np.random.default_rng(0)

        def table(means, labels, n):
            values = np.repeat(means, n, 0) + rng.normal(0, 0.15, (len(means) * n, len(features)))
            return pd.DataFrame(values, columns=list(features)).assign(source=np.repeat(labels, n))

        means = rng.normal(size=(sources, len(features)))
        own = rng.normal(0, 0.5, (len(cases), len(features)))
        return (
            table(means, [f"p{i}" for i in range(sources)], size),
            table(own, cases, 3),
            table(own, cases, 2),
        )

    return make


@pytest.fixture(scope="session")
def case(tables):
    return compare(*tables(), model="mvkd")


@pytest.fixture(scope="session")
def altered(case):
    """Makes the single case with other values in its row."""
    return lambda **values: replace(case, table=case.table.assign(**values))


@pytest.fixture(scope="session")
def draws():
    """Makes a posterior of independent draws, laid out as the score models' is."""

    def make(comparisons=("kk", "kP", "PP", "PP'"), sigma=0.1, model="population", length=400):
        rng, dims = np.random.default_rng(0), ("chain", "draw", "comparison")
        shape = (4, length, len(comparisons))
        variables = {
            "theta": (dims, rng.normal(size=shape)),
            "sigma": (dims, sigma * rng.lognormal(0, 0.05, shape)),
            "share": (("chain", "draw", "effect"), rng.dirichlet([5, 5], shape[:2])),
        }
        stats = xr.Dataset({"diverging": (dims[:2], np.zeros(shape[:2], bool))})
        posterior = xr.Dataset(variables, {"comparison": list(comparisons), "effect": ["a", "e"]})
        return to_tree(posterior, {"model": model}, sample_stats=stats)

    return make


class Page:
    """A saved report: its source, the words that a reader sees, and the words of each plot."""

    def __init__(self, folder):
        self.folder, self.source = folder, (folder / "report.html").read_text(encoding="utf-8")
        body = re.sub(r"</?(strong|bdi|sub|code)>", "", self.source.partition("<body>")[2])
        self.text = " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())
        images = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)" alt="([^"]*)"', self.source)
        self.plots = {
            alt: " ".join(ElementTree.fromstring(base64.b64decode(data)).itertext()) for data, alt in images
        }


@pytest.fixture
def report(tmp_path_factory):
    return lambda result, **options: Page(save(result, tmp_path_factory.mktemp("report"), **options))
