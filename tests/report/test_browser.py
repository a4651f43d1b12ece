import shutil
from dataclasses import replace

import pytest

from kbf_jax.api.compare import compare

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
