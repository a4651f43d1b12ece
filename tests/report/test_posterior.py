import numpy as np
import pytest
import xarray as xr
from matplotlib.image import imread

from kbf_jax.errors import InputError
from kbf_jax.inference.diagnostics import diagnose
from kbf_jax.report.posterior import open_posterior, worst, write_diagnostics


def test_a_saved_posterior_is_read_and_plotted(draws, hostile, tmp_path):
    tree = draws(hostile[2:5])
    tree.to_netcdf(tmp_path / "posterior.nc", engine="h5netcdf")
    opened = open_posterior(tmp_path)
    (tmp_path / "posterior.nc").unlink()
    xr.testing.assert_equal(opened, tree)
    paths = write_diagnostics(opened, tmp_path / "plots")
    assert [path.name for path in paths] == ["trace.png", "rank.png", "posterior.png"]
    assert all(imread(path).std() > 0 for path in paths)


def test_of_many_parameters_those_that_mix_worst_are_shown(draws, tmp_path):
    tree = draws([f"c{i}" for i in range(60)], length=100)
    tree["posterior"]["theta"].values[0, :, 41] += 3
    tree["posterior"]["sigma"].values[:, :, 7] = np.arange(4)[:, None] + 1
    with np.errstate(all="ignore"):
        diagnosis = diagnose(tree)
    assert list(diagnosis.summary.index[worst(diagnosis, 2)]) == ["theta[c41]", "sigma[c7]"]
    heights = {imread(path).shape[0] for path in write_diagnostics(tree, tmp_path, diagnosis)}
    assert max(heights) < 1500


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("missing", "There is no file"),
        ("text", "is not netCDF"),
        ("cut short", "damaged"),
        ("no posterior", "not a posterior that kbf_jax wrote"),
        ("foreign", "not a posterior that kbf_jax wrote"),
        ("newer", "is in format 2"),
    ],
)
def test_a_file_that_is_no_posterior_of_ours(draws, tmp_path, fault, message):
    path, tree = tmp_path / "posterior.nc", draws()
    if fault == "foreign":
        tree["posterior"].attrs.clear()
    elif fault == "newer":
        tree["posterior"].attrs["format_version"] = 2
    elif fault == "no posterior":
        del tree["posterior"]
    if fault != "missing":
        tree.to_netcdf(path, engine="h5netcdf")
    if fault in ("text", "cut short"):
        path.write_bytes(b"source,x\n" if fault == "text" else path.read_bytes()[:3000])
    with pytest.raises(InputError, match=message):
        open_posterior(path)
