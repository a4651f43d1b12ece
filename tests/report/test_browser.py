import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from kbf_jax.api.compare import compare
from kbf_jax.api.fit import fit

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("needs chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield chromium
        chromium.close()


@pytest.mark.parametrize("grid", [False, True])
def test_hostile_labels_stay_text_in_a_real_browser(browser, tables, draws, hostile, report, grid):
    result = compare(*tables(hostile if grid else hostile[:1], features=hostile), model="mvkd")
    saved = report(replace(result, draws=draws(hostile[:4]), notes=hostile), command=hostile[1])
    address, errors, requests = (saved.folder / "report.html").as_uri(), [], []

    # Without the page's own security policy, only the escaping stands between a label and a script.
    page = browser.new_page(bypass_csp=True)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)

    assert errors == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert page.evaluate("[window.hit, document.scripts.length]") == [None, 0]
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert drawn == [True] * len(saved.plots)
    assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
    text = page.inner_text("body")
    assert all(label in text for label in (*hostile[:4], hostile[6]))
    assert "\u202e" not in text
    assert all(label in saved.plots["The measurements"] for label in hostile[2:4])
    assert page.pdf().startswith(b"%PDF")


@pytest.fixture(scope="module")
def crowded(tables):
    """A system, known sets, and a mixed trace with gaps: all that can lengthen a statement."""
    names = [
        f"{'a long name of a layer ' * 3}{block}:{'element' * 5} {j}" for block in "AB" for j in range(3)
    ]
    population, known, trace = (
        each.assign(**np.exp(4 + each[names] / 3))
        for each in tables([f"{'window ' * 20}{j}" for j in range(13)], names, size=3)
    )
    trace = trace[:16].assign(source="jacket " * 30, **{names[0]: "<500"})
    return (
        fit(population, model="mvkd"),
        pd.concat([known, known[-1:].assign(source=known["source"][0])]),
        trace,
    )


@pytest.mark.parametrize("sets", [1, 12, 13])
def test_the_statement_fits_on_two_pages(browser, crowded, report, sets):
    system, known, trace = crowded
    known = known[known["source"].isin(known["source"].unique()[:sets])]
    info = {f"entry {j}": "word " * 150 for j in range(14)}
    saved = report(system.compare(known, trace, case_info=info, interval_test=True))
    page = browser.new_page()
    page.set_content(saved.source.partition('<header class="annex">')[0])
    assert len(re.findall(rb"/Type ?/Page\b", page.pdf(prefer_css_page_size=True))) == 2
    assert "Entry 13" in saved.text.partition("Annex")[2]
