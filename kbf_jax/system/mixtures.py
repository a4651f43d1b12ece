"""One value for a pair of sets, from the factors of their groups.

A trace of G groups is weighed for the proposition that at least one came from the known source. If at most one did,
and each is as likely to be it, the factor is the mean of theirs (Evett 1987).

A known set should have one source. If it has several groups, the largest stands for it.
"""

import numpy as np

from kbf_jax.system.grouping import Groups
from kbf_jax.system.weighed import LOWER, SUPPORT, UPPER, Weighed

KNOWN_GROUPS_DISAGREE = (
    "The known set does not hang together, and its groups give opposite results. Find out which of its objects are "
    "from the suspected source, and weigh those."
)


def over_trace_groups(weighed: Weighed, trace: Groups) -> tuple[Weighed, np.ndarray]:
    """From a grid of groups to one of known groups and trace sets; and the row of each pair's leading group."""
    grid = np.arange(len(weighed.reported)).reshape(-1, len(trace.owner))
    leading = grid[:, trace.starts]
    if leading.size == grid.size:
        return weighed, leading.ravel()
    result, places = weighed.take(leading.ravel()), np.arange(leading.size).reshape(leading.shape)
    for count in np.unique(trace.counts[trace.counts > 1]):
        sets = np.flatnonzero(trace.counts == count)
        rows = (leading[:, sets, None] + np.arange(count)).reshape(-1, count)
        mean, lead = _mean(weighed.take(rows))
        result.put(places[:, sets].ravel(), mean)
        leading[:, sets] += lead.reshape(-1, len(sets))
    return result, leading.ravel()


def over_known_groups(weighed: Weighed, known: Groups) -> tuple[Weighed, np.ndarray]:
    """From known groups and trace sets to a grid of sets; and the row of the group that stands for each pair."""
    grid = np.arange(len(weighed.reported)).reshape(len(known.owner), -1)
    standing = grid[known.starts]
    if standing.size == grid.size:
        return weighed, standing.ravel()
    opposed = np.zeros(standing.shape, bool)
    for number in np.flatnonzero(known.counts > 1):
        groups = np.flatnonzero(known.owner == number)
        main, opposed[number] = _main(weighed.take(grid[groups].T), known.objects.sizes[groups])
        standing[number] += main * grid.shape[1]
    result = weighed.take(standing.ravel())
    result.reported[opposed.ravel()], result.bound[opposed.ravel()] = np.nan, 0
    result.reason[opposed.ravel()] = KNOWN_GROUPS_DISAGREE
    return result, standing.ravel()


def set_aside(groups: Weighed) -> np.ndarray:
    """Groups that are outside all that was validated, and unlike the other set too, as a failed reading is."""
    return np.isnan(groups.reported) & (groups.calibrated <= 0)


def _mean(groups: Weighed) -> tuple[Weighed, np.ndarray]:
    """Of (P, G) groups. One without a factor might match, so it counts as 1 and leaves only support standing."""
    aside, each = set_aside(groups), np.arange(len(groups.reported))
    doubtful = np.isnan(groups.reported) & ~aside
    lead = _best(np.where(aside, -np.inf, np.nan_to_num(groups.reported)), groups.calibrated)

    def mean(log10_bf: np.ndarray) -> np.ndarray:
        """A group that is set aside weakens support, as any further group does, but adds none against."""
        total = np.where(aside, 0, 10 ** np.nan_to_num(log10_bf)).sum(1) + 1e-300
        of_all, of_weighed = (
            np.log10(total / aside.shape[1]),
            np.log10(total / np.maximum((~aside).sum(1), 1)),
        )
        return np.where(aside.all(1), 0, np.maximum(of_all, 0) + np.minimum(of_weighed, 0))

    reported, result = mean(groups.reported), Weighed._make(column[each, lead] for column in groups)
    withheld = np.isnan(result.reported) | (doubtful.any(1) & (reported <= 0))
    held_back = [((groups.bound == LOWER) | aside).all(1), (result.bound == UPPER) & (reported > 0)]
    return result._replace(
        raw=_log10_mean(groups.raw),
        calibrated=_log10_mean(groups.calibrated),
        lower=np.fmin.reduce(groups.lower, axis=1),
        upper=np.fmax.reduce(groups.upper, axis=1),
        reported=np.where(withheld, np.nan, reported),
        low=mean(groups.low),
        high=mean(groups.high),
        bound=np.select(held_back, [LOWER, UPPER], 0) * ~withheld,
        reason=np.where(withheld & doubtful.any(1), groups.reason[each, doubtful.argmax(1)], result.reason),
    ), lead


def _main(groups: Weighed, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of (P, G) groups, the largest; of several, the weakest. And whether another one contradicts it."""
    aside, factors = set_aside(groups), np.nan_to_num(groups.reported)
    sizes = np.where(aside, 0, sizes)
    main = _best(sizes, -np.abs(factors))
    own = factors[np.arange(len(main)), main][:, None]
    as_large = sizes == sizes.max(1, keepdims=True)
    contradicts = ((own < 0) & (factors > SUPPORT)) | ((own > 0) & as_large & (factors < 0))
    return main, contradicts.any(1)


def _best(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(P,) the column with the greatest `first` and, among those, the greatest `second`."""
    return np.lexsort((np.nan_to_num(second, nan=-np.inf), first), axis=1)[:, -1]


def _log10_mean(log10_bf: np.ndarray) -> np.ndarray:
    """A group that could not be scored counts as 1, unless none could."""
    values = np.nan_to_num(log10_bf)
    top = values.max(1)
    return np.where(
        np.isnan(log10_bf).all(1), np.nan, top + np.log10(np.mean(10 ** (values - top[:, None]), axis=1))
    )
