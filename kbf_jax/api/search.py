"""Search a database for the source of a trace."""

from kbf_jax.api.modelling import FitSettings, PriorsLike, ReadLike, RecipeLike
from kbf_jax.api.ranking import Search, checked_prior, rank
from kbf_jax.api.system import System, system_and_data
from kbf_jax.errors import InputError
from kbf_jax.io.load import ScoresLike, TableLike
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.results.store import PathLike
from kbf_jax.io.subgroup import SubgroupLike
from kbf_jax.kernels import KernelLike
from kbf_jax.settings import settings_from
from kbf_jax.validation.interface import Method


def search(
    population: TableLike | None = None,
    trace: TableLike | None = None,
    *,
    system: System | PathLike | None = None,
    database: TableLike | None = None,
    prior_present: float = 0.5,
    model: str | Method = "auto",
    kernel: KernelLike | None = None,
    scores: ScoresLike | None = None,
    priors: PriorsLike = None,
    recipe: RecipeLike = None,
    relevant: SubgroupLike = None,
    device: str = "auto",
    read: ReadLike = None,
) -> Search:
    """Rank a database's sources for each trace set, each with its factor and its probability.

    Args:
        database: a table of sources. By default it is the population, each of whose sources is then weighed by a
            fit that has not seen it.
        prior_present: the probability, before the search, that a trace's source is in the database.

    The other arguments are those of `compare`.
    """
    if trace is None or (population is None) == (system is None) or (population is None and database is None):
        raise InputError("search needs the trace table, and either a population or a system and a database.")
    prior, read = checked_prior(prior_present), settings_from(ReadOptions, read)
    sets = {"trace": trace} if database is None else {"database": database, "trace": trace}
    asked = FitSettings(model, kernel, priors, recipe, relevant)
    return rank(*system_and_data(population, system, sets, asked, read, scores, device), prior, device, read)
