"""Seeds, tables, figures and traces."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot

from kbf_jax import progress
from kbf_jax.errors import ConvergenceError, InputError
from kbf_jax.runner.plot import summary_figure
from kbf_jax.runner.run import run

RICH = """
import pandas as pd
import xarray as xr
from matplotlib import pyplot
from kbf_jax.runner.outcome import Outcome

def draw(seed, size):
    trace = xr.DataTree.from_dict({"posterior": xr.Dataset({"theta": (("chain", "draw"), [[seed, size]])})})
    return Outcome(pd.DataFrame({"x": [1, 2]}), {"line": pyplot.subplots(figsize=(1, 1))[0]}, {"fit": trace})

def summarise(results):
    return {"all": pyplot.subplots(figsize=(1, 1))[0], "total": results.groupby("size")[["x"]].sum()}
"""


def names(folder):
    return sorted(path.name for path in folder.iterdir())


TOGETHER = """
from kbf_jax.runner.outcome import together

@together
def draw(seed, repetition, size):
    return [{"own_seed": own, "number": number, "with": len(seed)} for own, number in zip(seed, repetition)]
"""


def test_a_study_may_run_its_repetitions_together(project, out):
    config = project("[grid]\nsize = [2, 8]", TOGETHER)
    run(config, out, repetitions=2)
    results = run(config, out, repetitions=5)
    assert results["with"].tolist() == [2, 2, 3, 3, 3] * 2
    assert (results[["own_seed", "number"]].to_numpy() == results[["seed", "repetition"]].to_numpy()).all()


def test_a_second_run_into_the_folder_is_refused(project, out):
    nested = f"""
        from kbf_jax import run

        def draw(seed):
            run({str(out.parent / "config.toml")!r}, {str(out)!r})
    """
    with pytest.raises(InputError, match="Another run is writing to"):
        run(project(study=nested), out)


def test_a_sweep_gives_tidy_results_and_their_standard_errors(project, out):
    seen = []
    with progress.listening(lambda step, done, total: seen.append((done, total))):
        results = run(project("repetitions = 3\n[grid]\nsize = [2, 8]\nshift = [0, 5]"), out)
    assert seen == [(done, 12) for done in range(13)]
    assert results.columns.tolist() == ["size", "shift", "repetition", "seed", "average", "positive"]
    assert results["seed"].is_unique
    last = results.iloc[-1]
    assert last["average"] == np.random.default_rng(last["seed"]).normal(5, 1, 8).mean()
    pd.testing.assert_frame_equal(pd.read_csv(out / "results.csv"), results)

    summary = pd.read_csv(out / "summary.csv").set_index(["size", "shift", "quantity"])
    averages = results["average"][-3:]
    expected = [averages.mean(), averages.std(ddof=1) / np.sqrt(3), 3]
    np.testing.assert_allclose(summary.loc[(8, 5, "average")], expected)
    assert summary.loc[(8, 5, "positive"), "mean"] == 1
    assert names(out / "figures") == ["summary.png"]


def test_a_unit_depends_on_its_values_and_seed_alone(project, tmp_path):
    wide = run(project("repetitions = 2\n[grid]\nsize = [2, 8]\nshift = [0, 5]"), tmp_path / "wide")
    alone = run(project("[grid]\nshift = [5]\nsettings.size = [8]"), tmp_path / "alone")
    other = run(project("seed = 1\n[grid]\nshift = [5]\nsize = [8]"), tmp_path / "other")
    assert alone["average"][0] == wide["average"][6] != other["average"][0]


def test_the_rows_of_one_repetition_count_once(project, out):
    study = """
        def draw(repetition):
            return [{"rule": rule, "case": i, "y": repetition} for rule in ("a", None) for i in range(50)]
    """
    run(project("repetitions = 2\n[summary]\nvalues = ['y']", study), out)
    summary = pd.read_csv(out / "summary.csv")
    assert summary[["mean", "standard_error", "repetitions"]].to_numpy().tolist() == [[1.5, 0.5, 2]] * 2

    with pytest.raises(InputError, match=r"'cases'.*Did you mean 'case'"):
        run(project("repetitions = 2\n[summary]\nby = ['cases']", study), out)
    run(project("repetitions = 2\n[summary]\nby = ['case']", study), out)
    assert pd.read_csv(out / "summary.csv")["case"].tolist() == list(range(50))


def test_a_column_named_like_a_swept_key_is_kept_only_if_it_differs(project, out):
    study = "def draw(a, b):\n    return {'a': a, 'b': 2 * b}"
    results = run(project("[grid]\na = [1, 2]\nb = [3]", study), out)
    assert results.drop(columns=["repetition", "seed"]).to_dict("list") == {
        "a": [1, 2],
        "b": [3, 3],
        "b_result": [6, 6],
    }


def test_figures_traces_and_a_summary_of_the_studys_own(project, out):
    pyplot.close("all")
    results = run(project("repetitions = 2\ntraces = 'all'\n[grid]\nsize = [4, 5]", RICH), out)
    assert names(out / "figures") == ["line_1_size=4.png", "line_2_size=5.png", "summary_all.png"]
    assert len(names(out / "traces")) == 4
    with xr.open_datatree(out / "traces" / "fit_2_size=5_rep2.nc") as trace:
        assert trace.posterior["theta"].values.tolist() == [[results["seed"].iloc[-1], 5]]
    assert pd.read_csv(out / "summary_total.csv").to_dict("list") == {"size": [4, 5], "x": [6, 6]}
    assert not pyplot.get_fignums()


def test_a_study_may_give_no_rows(project, out):
    study = """
        from matplotlib.figure import Figure
        from kbf_jax.runner.outcome import Outcome

        def draw():
            return Outcome(figures={"design": Figure()})
    """
    assert run(project("", study), out).empty
    assert names(out / "figures") == ["design.png"]


def test_a_study_runs_in_double_precision(project, out):
    study = "import jax.numpy as jnp\ndef draw():\n    return {'third': jnp.ones(()) / 3}"
    assert run(project("", study), out)["third"][0] == 1 / 3


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("return None", InputError, "must return a dict"),
        ("return {'x': [1, 2]}", InputError, "column 'x' holds a list"),
        (
            "raise ConvergenceError('stuck')",
            ConvergenceError,
            r"repetition 1 of size = 4 \(seed \d+\): stuck",
        ),
        ("return 1 / 0", ZeroDivisionError, "repetition 1 of size = 4"),
    ],
)
def test_a_failure_names_its_unit(project, out, body, error, message):
    study = f"from kbf_jax.errors import ConvergenceError\ndef draw(size):\n    {body}"
    with pytest.raises(error, match=message):
        run(project("[grid]\nsize = [4]", study), out)


def test_the_default_figure_draws_each_series_over_the_numeric_key():
    summary = pd.DataFrame({"rule": list("aabb"), "size": [8, 2, 8, 2], "quantity": "error"})
    summary = summary.assign(mean=[1.0, 2, 3, 4], standard_error=0.1, repetitions=5)
    (axes,) = summary_figure(summary, ["rule", "size"]).axes
    drawn = {bars.get_label(): bars.lines[0].get_xydata().tolist() for bars in axes.containers}
    assert drawn == {"rule = a": [[2, 2], [8, 1]], "rule = b": [[2, 4], [8, 3]]}
