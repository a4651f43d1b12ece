"""The library's NumPyro models on a user's own scores. docs/own-models.md is run as a test too."""

import jax
import numpy as np
import pytest
from numpyro.infer import Predictive
from scipy.spatial.distance import pdist, squareform

import kbf_jax
from kbf_jax.methods.common_source import common_source_model
from kbf_jax.methods.multiclass import ClassData, multiclass_model
from kbf_jax.methods.population import population_model
from kbf_jax.methods.specific_source import specific_source_model
from tests.synthetic import features, sources

pytestmark = pytest.mark.usefixtures("float64")

TABLE = sources(8, 3).sample(frac=1, random_state=0)
LABELS, SCORES = TABLE["source"].to_numpy(), 1000 + np.log(pdist(features(TABLE)))
MATRIX = squareform(SCORES)


def test_predictive_gives_scores_in_the_users_order_and_units():
    data = kbf_jax.score_data(MATRIX, LABELS, known="s0")
    draws = jax.jit(lambda key: Predictive(specific_source_model, num_samples=200)(key, data))
    scores = np.asarray(draws(jax.random.key(0))["scores"])
    assert scores.shape == (200, len(SCORES))
    of_random_sources = squareform((LABELS[:, None] != LABELS) & (LABELS[:, None] != "s0") & (LABELS != "s0"))
    assert 0.3 < np.median(scores[:, of_random_sources].std(1)) / SCORES[of_random_sources].std() < 3
    assert abs(np.median(scores) - SCORES.mean()) < 2 * SCORES.std()


@pytest.mark.parametrize("model", [population_model, common_source_model, multiclass_model])
def test_every_model_predicts_a_score_for_each_pair(model):
    data = kbf_jax.score_data(MATRIX, LABELS, known="s0")._replace(design=None)
    if model is multiclass_model:
        data = ClassData.of(MATRIX - 1000, np.unique(LABELS, return_inverse=True)[1])
    predicted = jax.eval_shape(lambda key: Predictive(model, num_samples=7)(key, data), jax.random.key(0))
    assert predicted["scores"].shape == (7, len(SCORES))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"matrix": MATRIX[1:]}, "square matrix"),
        ({"matrix": np.triu(MATRIX)}, "symmetric"),
        ({"known": "absent"}, "No object has the source"),
        ({"role": np.arange(24) % 2}, "the same within a source"),
        ({"source": np.arange(24) % 3}, "at least 4 sources"),
    ],
)
def test_what_cannot_be_modelled_is_refused(change, message):
    with pytest.raises(kbf_jax.InputError, match=message):
        kbf_jax.score_data(**{"matrix": MATRIX, "source": LABELS} | change)
