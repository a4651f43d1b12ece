"""Every tuning constant of a system, by name, with its reason.

A system's record holds the constants that its user changed. Changing a default changes the numbers, and so needs a new
`METHOD_VERSION`.
"""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from kbf_jax.errors import InputError

METHOD_VERSION = 3
"""Releases that share it give the same numbers. Release 0.2.0 had the version 2."""


def _setting(default: float, reason: str, least: float = 0, most: float = math.inf) -> Any:
    return field(default=default, metadata={"reason": reason, "range": (least, most)})


@dataclass(frozen=True)
class Recipe:
    """The constants that a fit depends on. `reasons` says what each is for.

    The defaults were chosen on reference populations, never on cases.
    """

    # Throughout
    accident: float = _setting(
        0.01, "What chance gives less often than this is taken to be no accident.", 1e-6, 0.2
    )
    nearly_all: float = _setting(
        0.95,
        "The share of one source's shifts that the lags cover, of resamples that a model must win to replace the "
        "favourite, and of different-source pairs that are further apart than sets with support of 10.",
        0.5,
        1,
    )
    sample_size: int = _setting(2000, "Objects, pairs or cases that are enough to show a distribution.", 100)
    nearest_sources: int = _setting(
        5, "The nearest sources that stand for a place in the population. Fewer are noisy.", 1
    )
    most_features: int = _setting(
        100, "The most features or patterns that get a full covariance, whose cost is cubic in them.", 1
    )

    # Preprocessing
    least_scale: float = _setting(
        0.1,
        "A feature is scaled by at least this share of its range, or one that is almost always the same would "
        "swamp every distance.",
    )
    rank_knots: int = _setting(
        33,
        "Quantiles between which normal scores and densities are interpolated. More would follow noise.",
        3,
    )
    rank_linear_share: float = _setting(
        0.3,
        "This much of the standardised value is added to a normal score, so that objects beyond the "
        "population's range stay distinct.",
    )
    slope_width: float = _setting(
        0.001, "A spectrum is smoothed over this share of its length, as its slope would amplify noise."
    )
    least_slope_width: float = _setting(0.7, "It is smoothed over at least this many points.", 0.3)
    broad_slope_widths: float = _setting(
        3.0, "Curves that slide are also smoothed over this many times as much.", 1
    )
    least_slope_noise: float = _setting(
        0.3, "No point or feature is weighted as if its noise were below this share of the median one's."
    )
    power_shift: float = _setting(
        0.1,
        "This share of a feature's smallest value is added before a power, so that a zero is not infinite.",
        1e-6,
    )
    power_variance: float = _setting(
        0.1, "How far a feature's power may stray from that of all the features, as a prior variance.", 1e-6
    )

    # Non-detects and gaps
    floor_quantile: float = _setting(
        0.02,
        "A feature's floor is its highest limit, but at most this quantile of its detected values.",
        most=1,
    )
    longest_gap: int = _setting(5, "Missing points of a spectrum that are bridged. More could hide a peak.")

    # Conditions
    least_paired_sources: int = _setting(
        8, "With fewer sources under a condition and another, its offset is all that can be learnt.", 3
    )
    least_ridge: float = _setting(
        1e-4,
        "The least ridge of a condition's distortion, over the total variance. Less would fit noise.",
        1e-12,
        1,
    )

    # Whitening
    damping_floor: float = _setting(
        0.1,
        "Within-source directions are damped down to this share of their mean variance, and no further.",
        1e-6,
    )
    replicates_per_component: int = _setting(
        4,
        "Within-source degrees of freedom for each principal component, so that its variance is estimable.",
        1,
    )
    most_components: int = _setting(60, "More components cost time, and validated no better.", 1)
    shrinkage_crowding: float = _setting(
        2.0,
        "A covariance is shrunk halfway to its diagonal when it has this many dimensions for each degree of "
        "freedom.",
        1e-6,
    )
    batch_share: float = _setting(
        0.25,
        "The share of the within-source covariance that is taken from differences between batches, since a "
        "case's two sets are two batches. That estimate is the noisier, so more validated worse.",
        most=0.99,
    )
    least_between_variance: float = _setting(
        0.01,
        "Sources vary by at least this share of the within-source variance, whatever was observed.",
        1e-9,
    )

    # The profile model
    spread_tail_df: float = _setting(
        4.0,
        "Degrees of freedom of a source's spread. Heavy tails keep one uneven source from counting.",
        0.5,
    )
    least_spread_scale: float = _setting(
        0.2, "Sources' log spreads vary by at least this, since a small population can hide that they do."
    )
    least_spread: float = _setting(
        0.001,
        "Non-detects and repeated rows give spreads of 0, which count as this share of the mean one.",
        1e-9,
    )
    closest_floor: float = _setting(
        0.3, "Added to a distance in within-source units, since closeness beyond that is luck.", 1e-9
    )
    broad_share: float = _setting(
        0.5,
        "The broad members keep this share of the components. Small populations validate better so.",
        0,
        1,
    )
    bandwidths: int = _setting(
        3, "Kernel densities of the sources' means, since clusters come in all sizes.", 0, 10
    )
    local_floor: float = _setting(
        0.05,
        "The least distance that counts there, in a source's scatter. It keeps the logarithm finite.",
        1e-9,
    )
    ratio_floor: float = _setting(
        0.02, "The least squared distance that counts, over the sets' own scatter.", 1e-9
    )
    angle_floor: float = _setting(
        0.003, "The least 1 - cos that counts, since in few dimensions less is luck.", 1e-12
    )
    pooled_noise_share: float = _setting(
        0.1,
        "A feature's noise takes this share of the median feature's, so that none seems free of it.",
        1e-6,
        1,
    )
    soften_knee: float = _setting(
        8.0,
        "Log factors beyond this many nats grow as their root: a model's extremes are its least sound.",
        1e-3,
    )
    landmarks: int = _setting(
        600, "Objects that a profile is scored against. More cost time, and add little.", 4
    )

    # Curves that slide
    sliding_pairs: int = _setting(200, "Pairs of each kind that are enough to show whether curves slide.", 10)
    longest_slide: float = _setting(
        0.25, "The largest shift, as a share of a curve, since a short overlap matches by luck.", most=0.5
    )
    slide_room: float = _setting(
        1.25,
        "The lags reach this many times as far as one source's curves slide, as a case may slide further.",
        1,
    )
    sliding_gain: float = _setting(
        0.75,
        "The default slides if that leaves at most this share of the pairs that are confused in place.",
        most=1,
    )
    least_confusion: float = _setting(
        0.01, "But not if fewer than this are, which leaves nothing to gain.", most=1
    )
    sliding_landmarks: int = _setting(
        60, "Curves that show how easily one matches anything. Each costs every lag.", 1
    )

    # The other models
    kernel_floor: float = _setting(
        1.0,
        "The default kernel's floor, in usual distances within a source. It makes the scores more normal.",
        1e-9,
    )
    sampled_scores: int = _setting(
        2000, "Scores of each kind that are enough to show their distribution.", 10
    )
    panel: int = _setting(
        6,
        "Sources in the panel of a score model. Its misfit adds up once for each; fewer give several modes.",
        2,
    )
    most_source_sizes: int = _setting(24, "Sizes of source in a score model, whose cost is cubic in them.", 2)

    # Copies
    coarse_share: float = _setting(
        0.1,
        "If more of the replicates than this are identical, the data are coarse, and repeats are chance.",
        most=1,
    )
    near_copy_share: float = _setting(
        0.005, "Objects closer than this share of the usual replicates' distance differ only by rounding."
    )
    tight_set_share: float = _setting(
        0.3,
        "A group that is tighter than this share of the replicates' median distance may be one object read again.",
    )
    copied_share: float = _setting(
        0.2, "Copied rows or sources are left out if they are more than this share. A few are normal.", most=1
    )

    # Groups of fragments
    split_cost: float = _setting(
        8.0,
        "Splitting a sound set counts as this many mixed sets left whole, since most sets are sound.",
        1e-3,
    )
    split_width: float = _setting(
        0.2,
        "The limit for a split is uncertain by this much either way, in logs, so that it is no cliff.",
        1e-3,
    )

    # Blocks
    repeat_correlation: float = _setting(
        0.99, "Blocks whose distances correlate more than this are one block given twice.", most=1
    )
    exact_line_ups: int = _setting(
        4, "Up to this many blocks, every choice of them is calibrated. Beyond, every number of them.", 2, 6
    )

    # Pseudo-cases
    folds: int = _setting(
        8, "With this many folds, a fit without two still has three quarters of the sources.", 4, 16
    )
    many_values: int = _setting(
        3_000_000, "Beyond this many measured values, four folds do as well, in a fraction of the time."
    )
    supplying_share: float = _setting(
        0.75,
        "Set sizes are validated if this share of the sources can supply them, and not a few alone.",
        most=1,
    )
    most_splits: int = _setting(12, "Ways to cut one source into two sets. More add little.", 2)
    different_source_cases: int = _setting(
        20_000, "Pairs of sources are scored in more ways, up to this many."
    )
    most_pairs: int = _setting(
        250_000, "Every pair of sources is scored up to this many, for time's sake.", 24
    )
    most_object_pairs: int = _setting(
        2**24,
        "Fewer are scored if their sets hold more pairs of objects than this, for memory's sake.",
        10_000,
    )
    costly_pairs: int = _setting(
        1000, "The most pairs for a model that finds a posterior's mode for each.", 24
    )
    rehearsed_sources: int = _setting(
        160,
        "Sources from which mixed traces, gaps and searches are rehearsed. More take long, and add little.",
        8,
    )

    # Calibration
    smoothing: float = _setting(
        0.15,
        "Misleading cases of each kind that the logistic maps allow for, so that a slope stays finite. The bounds "
        "allow for a whole one, and doing that twice validated worse.",
        1e-6,
    )
    list_smoothing: float = _setting(
        0.05, "The same for a list of comparisons, whose few weights need less to hold them.", 1e-6
    )
    pull_to_equal_weights: float = _setting(
        1.0, "The penalty on unequal weights of members, over the number of sources, against overfitting."
    )
    kept_cases: int = _setting(
        1000,
        "Cases of each kind, the likeliest to mislead, that count singly. As many stand for the rest.",
        100,
    )
    resamples: int = _setting(100, "Draws of the sources, enough to give an interval to about a tenth.", 20)
    least_bound_error: float = _setting(
        0.05,
        "Resampling cannot show a misleading pair that the next population may hold, so bounds get this.",
    )
    least_sources_to_choose: int = _setting(
        20,
        "With fewer sources the favourite is kept, since resamples of so few cannot show that a win is luck.",
    )
    switch_margin: float = _setting(
        0.9,
        "To replace the favourite, another model needs at most this share of its held-out error.",
        most=1,
    )

    # The checks. A step is the way from the true matches' median to their upper tail, in a measure's logarithm.
    tail_start: float = _setting(
        0.85, "The upper tail is the mean of the quantiles from here, but for the few wildest.", 0.5, 0.99
    )
    least_step: float = _setting(
        0.15, "A measure that hardly varies in the population still gets this step.", 1e-6
    )
    room_sources: float = _setting(
        5.0, "A step is longer by this over the number of sources, since few show little of a tail."
    )
    unhindered_share: float = _setting(
        0.8, "The need for closeness holds back none of this share of the true matches.", most=1
    )
    remote_start: float = _setting(
        1.0, "Steps from which a set is remote. One step further, only the sets' closeness counts.", -5
    )
    foreign_start: float = _setting(
        2.2,
        "Steps from which a set is foreign. One step further there is no factor, as with wrong units.",
        -5,
    )
    least_foreign_step: float = _setting(
        0.6, "The least step for that, so that a merely unusual source keeps its factor."
    )
    mismatch_limit: float = _setting(
        1.85, "Steps beyond which two sets are distinguishable. Under 1% of true matches go so far.", -5
    )
    peak_width: float = _setting(1 / 400, "The width of a narrow peak, as a share of the spectrum.")
    peak_clip: float = _setting(
        10.0, "Larger differences, in typical ones, are kept out of the patterns that are no new peak.", 1
    )
    own_noise_share: float = _setting(
        0.1, "The share of the sets' own variance at a point that adds to its noise. More hid new peaks."
    )
    shift_gain: float = _setting(
        1.0,
        "No exclusion is left if a shift gains this much, nor all of it from half. One point off gains more.",
        1e-6,
    )
    range_margin: float = _setting(
        0.25, "A value so many lengths outside the population's range may be in other units.", 1e-6
    )
    block_quantile: float = _setting(
        0.97,
        "A block costs support once it is further against than the worst of this share of true matches.",
        0.5,
        1,
    )
    rival_share: float = _setting(
        0.1,
        "A set is weighed against this share of the sources, the nearest. The others add nearly nothing.",
        most=1,
    )
    least_rivals: int = _setting(
        12, "But against at least this many; and just so many if the model is costly.", 1
    )
    look_alike_step: float = _setting(
        0.5, "The most, in log10, that one look-alike source can take away, so that none decides a case."
    )

    # Lists of comparisons
    score_range_end: float = _setting(
        0.75, "A score so many lengths outside those validated gets no factor: it may be another matcher's."
    )
    wild_score: float = _setting(
        10,
        "A labelled score this many times the width of the bulk beyond it is taken for a fault, and left out.",
        1,
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, (least, most) = getattr(self, setting.name), setting.metadata["range"]
            whole = isinstance(setting.default, int)
            if not isinstance(value, int if whole else int | float) or not least <= value <= most:
                limits = f"at least {least:g}" + (f" and at most {most:g}" if most < math.inf else "")
                raise InputError(
                    f"The recipe's {setting.name} must be a {'whole ' * whole}number of {limits}, not {value!r}."
                )

    @property
    def changes(self) -> dict[str, float]:
        """The constants that are not the default."""
        return {
            each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default
        }

    @classmethod
    def reasons(cls) -> dict[str, str]:
        """What each constant is for."""
        return {setting.name: setting.metadata["reason"] for setting in fields(cls)}


DEFAULT_RECIPE = Recipe()
