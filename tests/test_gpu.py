"""A GPU must agree with the CPU. Its compiled path is also run on the CPU, where it is always tested."""

import jax
import numpy as np
import pytest

import kbf_jax
from kbf_jax import batching, device
from kbf_jax.api.demo import simulate_paint
from kbf_jax.device import find_device
from kbf_jax.inference import sampling
from kbf_jax.kernels import pairwise
from kbf_jax.methods import MODELS
from tests.synthetic import case, split

HAS_GPU = find_device("auto").platform == "gpu"
needs_gpu = [pytest.mark.gpu, pytest.mark.skipif(not HAS_GPU, reason="no GPU")]
TABLES = case()
SPECTRA = simulate_paint(12)
JOBS = {
    **{
        model: lambda device, m=model: kbf_jax.compare(*TABLES, model=m, device=device, posterior=False)
        for model in MODELS
    },
    "spectral": lambda device: kbf_jax.compare(
        SPECTRA[:70], *split(SPECTRA[70:], 4), kernel="spectral", device=device
    ),
    "classify": lambda device: kbf_jax.classify(*TABLES[1:], device=device, posterior=False),
    "two-stage": lambda device: kbf_jax.two_stage(*TABLES, device=device),
}


def assert_agree(first, second):
    np.testing.assert_allclose(*(r.table.select_dtypes(float) for r in (first, second)), rtol=1e-4, atol=2e-3)


@pytest.mark.parametrize("job", [pytest.param(job, marks=needs_gpu) for job in JOBS])
def test_the_gpu_agrees_with_the_cpu(job):
    result = JOBS[job]("gpu")
    assert result.settings["device"] == jax.devices("gpu")[0].device_kind
    assert_agree(result, JOBS[job]("cpu"))


@pytest.mark.parametrize("chains", [pytest.param(64, marks=needs_gpu)])
def test_many_chains_on_the_gpu_find_the_cpus_posterior(chains):
    cpu, gpu = (
        kbf_jax.diagnose(
            kbf_jax.compare(*TABLES, model="population", device=device, sampler={"chains": n}).posterior
        ).summary
        for device, n in (("cpu", 4), ("gpu", chains))
    )
    assert ((cpu["mean"] - gpu["mean"]).abs() < 0.15 * cpu["sd"]).all()


@pytest.mark.parametrize("job", ["auto", "mvkd", "population", "spectral"])
@pytest.mark.slow
def test_the_gpus_compiled_path_changes_nothing(job, monkeypatch):
    expected = JOBS[job]("cpu")
    for module in (batching, pairwise):
        monkeypatch.setattr(module, "on_gpu", lambda: True)
    with kbf_jax.use_device("cpu"):
        assert_agree(JOBS[job]("cpu"), expected)


def test_the_gpus_batches_of_posteriors_change_nothing(monkeypatch):
    def draws():
        return kbf_jax.compare(*TABLES, model="population", device="cpu").posterior["posterior"]["sigma"]

    expected = draws()
    monkeypatch.setattr(sampling, "on_gpu", lambda: True)
    np.testing.assert_allclose(draws().mean("draw"), expected.mean("draw"), rtol=1e-3)


@pytest.mark.parametrize(("large", "asked"), [(False, "cpu"), (True, "auto")])
def test_only_large_work_looks_for_a_gpu(large, asked, monkeypatch):
    names = []
    monkeypatch.setattr(device, "find_device", lambda name: names.append(name) or find_device("cpu"))
    with device.computing("auto", worth_a_gpu=large):
        assert names == [asked]


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_an_absent_gpu_is_a_clear_error():
    with pytest.raises(kbf_jax.DeviceError, match="cuda extra"):
        JOBS["mvkd"]("gpu")
