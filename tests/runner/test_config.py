"""What a study is handed, and the mistakes that are caught before any work."""

import json

import pytest

from kbf_jax.errors import InputError
from kbf_jax.runner.run import run

ECHO = """
def draw(seed, population=None, read=None, model=None, kernel=None, priors=None, sampler=None, size=3):
    text = population.read_text() if population else None
    return {"text": text, "given": repr(kernel), "delimiter": getattr(read, "delimiter", None)}
"""


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("repetitons = 3", "Unknown key 'repetitons'. Did you mean 'repetitions'"),
        ("repetitions = 0", "repetitions = 0"),
        ("seed = '1'", "seed = '1'.*integer"),
        ("device = 'tpu'", "'auto', 'cpu' or 'gpu'"),
        ("seed = ", "not valid TOML"),
        ("[summary]\nvalue = ['x']", "'summary.value'. Did you mean 'values'"),
        ("[settings]\nsise = 3", "takes no 'sise'. Did you mean 'size'"),
        ("[settings]\nseed = 3", "sets 'seed' itself"),
        ("[grid]\nsise = [3]", "takes no 'sise'. Did you mean 'size'"),
        ("[grid]\nsize = 3", "grid.size = 3.*list"),
        ("[grid]\nsize = [3, 3]", "none twice"),
        ("[grid]\nkernal.bandwidth = [1]", "'kernal'. Did you mean 'kernel'"),
        ("[grid]\nkernel.bandwidth = [1]", "must name a kernel"),
        ("kernel = 'rbf'\n[grid]\nkernel.bandwith = [1]", "bandwith"),
        ("[grid]\nmodel = ['mvkd', 'profil']", "'profil'. Did you mean 'profile'"),
        ("[grid]\npriors.nothing = [1]", r"'nothing' in \[priors\]"),
        ("[sampler]\nchain = 2", r"'chain' in \[sampler\]. Did you mean 'chains'"),
        ("[data]\npopulaton = 'study.py'", "'populaton'.*Did you mean 'population'"),
        ("[data]\ndelimeter = ';'", "'delimeter'.*Did you mean 'delimiter'"),
        ("[data]\npopulation = 'absent.csv'", "absent.csv, which does not exist"),
        ("[grid]\ndata.population = ['study.py', 'absent.csv']", "absent.csv, which does not exist"),
        ("model = 'mvkd'\n[settings]\nmodel = 'profile'", "'model' twice"),
    ],
)
def test_a_mistake_is_named_before_any_work(project, out, config, message):
    with pytest.raises(InputError, match=message):
        run(project(config, ECHO), out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ("compair", "Did you mean 'compare'"),
        ("compare", "needs 'population', 'known', 'trace'"),
        ("absent.py:draw", "absent.py does not exist"),
        ("study.py:drew", "no function 'drew'. Did you mean 'draw'"),
        ("json.py:draw", "already called 'json'"),
    ],
)
def test_a_study_that_cannot_be_run(write, out, study, message):
    write("study.py", ECHO)
    write("json.py", ECHO)
    with pytest.raises(InputError, match=message):
        run(write("config.toml", f"study = '{study}'"), out)


def test_data_is_found_beside_the_config_or_in_the_data_folder(project, write, out, monkeypatch):
    write("near/a.csv", "near")
    monkeypatch.setenv("KBF_DATA", str(write("store/a.csv", "far").parent))
    config = """
        [data]
        delimiter = "semicolon"
        [grid]
        "data.population" = ["near/a.csv", "$KBF_DATA/a.csv"]
    """
    results = run(project(config, ECHO), out)
    assert results["text"].tolist() == ["near", "far"]
    assert results["delimiter"].tolist() == ["semicolon"] * 2


def test_a_swept_parameter_joins_its_kernel(project, out):
    results = run(project("[grid]\nkernel.bandwidth = [1.0, 2.0]\nkernel.name = ['rbf']", ECHO), out)
    assert results["given"][1] == repr({"name": "rbf", "bandwidth": 2.0})


def test_overrides_are_checked_and_recorded(project, out):
    with pytest.raises(InputError, match="jobs = 0: must be at least 1"):
        run(project(), out, jobs=0)
    assert len(run(project("repetitions = 50"), out, repetitions=2, device="cpu")) == 2
    resolved = json.loads((out / "config.json").read_text())
    assert (resolved["repetitions"], resolved["device"], resolved["seed"]) == (2, "cpu", 0)
