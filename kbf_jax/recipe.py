"""Every tuning constant of a system, by name, with its reason.

A system stores its recipe, and weighs by what it stored. Changing a default here changes new systems only.
"""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from kbf_jax.errors import InputError


def _setting(default: float, reason: str, least: float = 0, most: float = math.inf) -> Any:
    return field(default=default, metadata={"reason": reason, "range": (least, most)})


@dataclass(frozen=True)
class Recipe:
    """The constants that a fit depends on. `reasons` says what each is for.

    The defaults were chosen on reference populations, never on cases.
    """

    # Preprocessing
    least_scale: float = _setting(
        0.1,
        "A feature is scaled by at least this share of its range, or one that is almost always the same would "
        "swamp every distance.",
    )
    least_power_scale: float = _setting(
        0.2,
        "The same after a feature's power. Features that are seldom detected then make fewer sets look remote.",
    )
    least_relative_scale: float = _setting(
        1e-5, "A feature is scaled by at least this share of its mean, since finer variation is rounding."
    )
    rank_knots: int = _setting(
        33, "Quantiles that define a feature's normal scores. More would follow the population's noise.", 3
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
        0.3, "No point of a slope is weighted as if its noise were below this share of the median point's."
    )
    least_power: float = _setting(
        0.01, "The lowest power of a feature, which is as good as its logarithm.", 1e-4, 1
    )
    power_objects: int = _setting(4000, "Objects that are enough to show how a feature's noise grows.", 100)
    power_shift: float = _setting(
        0.1,
        "This share of a feature's smallest value is added before a power, so that a zero is not infinite.",
        1e-6,
    )
    power_variance: float = _setting(
        0.1, "How far a feature's power may stray from that of all the features, as a prior variance.", 1e-6
    )

    # Non-detects and gaps
    limit_quantile: float = _setting(
        0.9,
        "A feature's floor is this quantile of its limits, so that nearly all non-detects lie under it.",
        most=1,
    )
    floor_quantile: float = _setting(
        0.02,
        "But no higher than this quantile of its detected values, or one poor limit would erase them.",
        most=1,
    )
    filling_sources: int = _setting(
        5,
        "Sources that stand in for a feature that no object has. Near ones keep the set's rarity as it is.",
        1,
    )
    most_regressed: int = _setting(
        100,
        "Up to this many features, an empty cell follows its row's other errors. Beyond, one cell hardly matters.",
    )
    longest_gap: int = _setting(5, "Missing points of a spectrum that are bridged. More could hide a peak.")
    strong_match_quantile: float = _setting(
        0.9, "The true match at this quantile shows what agreement in all the features is worth.", most=1
    )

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
    ridges: int = _setting(9, "Ridges that are tried from there up: two to each factor of ten.", 1)
    distortion_margin: float = _setting(
        0.9, "A distortion is used only if it leaves at most this share of a left-out source's error.", most=1
    )

    # Whitening
    damping_floor: float = _setting(
        0.1,
        "Within-source directions are damped down to this share of their mean variance, and no further.",
        1e-6,
    )
    damped_per_component: int = _setting(
        2, "Directions that are damped, for each component. They need no between-source variance.", 1
    )
    replicates_per_component: int = _setting(
        4,
        "Within-source degrees of freedom for each principal component, so that its variance is estimable.",
        1,
    )
    least_components: int = _setting(2, "Even the smallest population gets this many components.", 1)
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
        "Degrees of freedom of a source's log spread. Heavy tails keep one uneven source from counting.",
        0.5,
    )
    spread_nodes: int = _setting(
        32, "Values of a source's spread that are summed over. More change nothing.", 3
    )
    spread_reach: float = _setting(
        3.0, "The grid reaches sinh of this many scales, where the prior is spent.", 1, 5
    )
    most_log_spread: float = _setting(8.0, "No spread lies further from the usual one, in natural logs.", 1)
    least_spread_scale: float = _setting(
        0.2, "Sources' log spreads vary by at least this, since a small population can hide that they do."
    )
    least_spread: float = _setting(
        0.001,
        "Non-detects and repeated rows give spreads of 0, which count as this share of the mean one.",
        1e-9,
    )
    closest_floor: float = _setting(
        0.3, "Added to the closest objects' distance, since closeness beyond that is luck.", 1e-9
    )
    broad_share: float = _setting(
        0.5,
        "The broad members keep this share of the components. Small populations validate better so.",
        0,
        1,
    )
    whole_features: int = _setting(100, "Features that the whole member takes. Its cost is cubic in them.", 1)
    bandwidths: int = _setting(
        3, "Kernel densities of the sources' means, since clusters come in all sizes.", 0, 10
    )
    bandwidth_ratio: float = _setting(4.0, "Each has a variance this many times smaller than the last.", 1)
    local_sources: int = _setting(
        5, "The nearest sources that show how crowded a place is. Fewer are noisy.", 1
    )
    local_floor: float = _setting(
        0.05,
        "The least distance that counts there, in a source's scatter. It keeps the logarithm finite.",
        1e-9,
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
    direction_components: int = _setting(
        100,
        "Patterns of the covariances behind a source's direction. The rest are as good as their diagonal.",
        1,
    )
    shape_floor: float = _setting(1e-4, "The same in all the points of a spectrum, where it is not.", 1e-12)
    soften_knee: float = _setting(
        8.0,
        "Log factors beyond this many nats grow as their root: a model's extremes are its least sound.",
        1e-3,
    )
    landmarks: int = _setting(
        600, "Objects that a profile is scored against. More cost time, and add little.", 4
    )
    distance_landmarks: int = _setting(
        400, "The same for a profile of distances, whose landmarks must be stored whole.", 4
    )
    rival_scores: int = _setting(
        5, "An object's best scores with the population, whose mean shows how easily it matches anything.", 1
    )

    # Curves that slide
    sliding_pairs: int = _setting(200, "Pairs of each kind that are enough to show whether curves slide.", 10)
    longest_slide: float = _setting(
        0.25, "The largest shift, as a share of a curve, since a short overlap matches by luck.", most=0.5
    )
    slide_quantile: float = _setting(
        0.95, "The lags cover the shifts of this share of one source's pairs.", most=1
    )
    slide_room: float = _setting(1.25, "And this many times that, since a new case may slide further.", 1)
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
    sampled_objects: int = _setting(300, "Objects among which the different-source ones are drawn.", 10)
    density_knots: int = _setting(
        100, "Quantiles between which a ratio of smooth densities is interpolated.", 2
    )
    mvkd_most_features: int = _setting(
        100, "Beyond this a kernel density is useless, and MVKD takes components.", 1
    )
    mvkd_replicates_per_feature: int = _setting(
        3, "With fewer degrees of freedom for each feature, MVKD is calibrated on components.", 1
    )
    panel: int = _setting(
        6,
        "Sources in the panel of a score model. Its misfit adds up once for each; fewer give several modes.",
        2,
    )
    panel_source_sizes: int = _setting(2, "Sizes of source in that panel, each of which needs a source.", 2)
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
    tight_set_quantile: float = _setting(
        0.01, "A set that is tighter than this quantile of replicates may be one object read again.", most=1
    )
    tight_set_share: float = _setting(
        0.3, "It must also be tighter than this share of their median distance."
    )
    overlap_chance: float = _setting(
        0.01,
        "Rows that a set shares with a source are its own if chance gives them less often than this.",
        most=1,
    )
    copied_sources_share: float = _setting(
        0.1,
        "Copied sources are left out if they are more than this share. A few are normal in real data.",
        most=1,
    )
    copied_rows_share: float = _setting(0.25, "The same for rows that are copied within a source.", most=1)

    # Groups of fragments
    split_cost: float = _setting(
        8.0,
        "Splitting a sound set counts as this many mixed sets left whole, since most sets are sound.",
        1e-3,
    )
    split_blur: float = _setting(
        0.1,
        "Log distances are blurred by this when the limit is chosen, so that no single pair sets it.",
        1e-3,
    )
    cohesion_pairs: int = _setting(4000, "Pairs of objects of each kind that are enough to choose it.", 100)

    # Blocks
    repeat_correlation: float = _setting(
        0.99, "Blocks whose distances correlate more than this are one block given twice.", most=1
    )
    exact_line_ups: int = _setting(
        4, "Up to this many blocks, every choice of them is calibrated. Beyond, every number of them.", 2, 6
    )
    least_difference: float = _setting(
        0.3,
        "A block costs a case support from this log10 factor against it, unless true matches often go so far.",
    )
    difference_quantile: float = _setting(
        0.97,
        "Then it does from where this share of true matches have no block that is further against.",
        0.5,
        1,
    )
    difference_span: float = _setting(0.7, "This much further, in log10, it prevents all support.", 1e-6)

    # Pseudo-cases
    folds: int = _setting(
        8, "With this many folds, a fit without two still has three quarters of the sources.", 4, 16
    )
    many_sources: int = _setting(1000, "Beyond this, four folds do as well, in a fraction of the time.")
    many_values: int = _setting(3_000_000, "The same beyond this many measured values, for time's sake.")
    supplying_share: float = _setting(
        0.75,
        "Set sizes are validated if this share of the sources can supply them, and not a few alone.",
        most=1,
    )
    most_splits: int = _setting(12, "Ways to cut one source into two sets. More add little.", 2)
    most_ways: int = _setting(4, "Ways to score one pair of sources. Pairs are many, so they need fewer.", 1)
    same_source_cases: int = _setting(2000, "Sources are split in more ways, up to about this many cases.")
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
    choice_pairs: int = _setting(
        60_000, "The most pairs on which the model is chosen, which needs no rare ones.", 24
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
        0.2,
        "Misleading cases of each kind that the logistic maps allow for, so that a slope stays finite. The bounds "
        "allow for a whole one, and doing that twice validated worse.",
        1e-6,
    )
    list_smoothing: float = _setting(
        0.05, "The same for a list of comparisons, whose few weights need less to hold them.", 1e-6
    )
    pull_to_equal_weights: float = _setting(
        0.5, "The penalty on unequal weights of members, over the number of sources, against overfitting."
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
        "To win, another model needs this share of the favourite's Cllr. A switch moves every value.",
        most=1,
    )
    switch_confidence: float = _setting(
        0.95, "Another model replaces the favourite only if it wins this share of resamples.", 0.5, 1
    )

    # Rarity
    rival_share: float = _setting(
        0.1,
        "A set is weighed against this share of the sources, the nearest. The others add nearly nothing.",
        most=1,
    )
    look_alike_quantile: float = _setting(
        0.9,
        "A source that is further from a set than this share of true matches are is no look-alike.",
        0.5,
        1,
    )
    least_rivals: int = _setting(
        12, "But against at least this many; and just so many if the model is costly.", 1
    )
    rarity_step: float = _setting(
        0.25, "The most, in log10, that one look-alike source can take away, so that none decides a case."
    )
    least_mentioned: float = _setting(
        0.1, "A guard gives its reason once it has moved the log10 factor this far."
    )

    # Guards. A limit is counted in steps, each from a measure's middle to its upper tail, in logs.
    nearest_sources: int = _setting(
        3, "Remoteness is the mean distance to this many, so that none decides.", 1
    )
    shape_components: int = _setting(
        2, "Components of the slopes, for each of the model's. What they leave shows another instrument.", 1
    )
    level_floor: float = _setting(
        9.0,
        "Deviations that are added in quadrature to a set's level, so that only one beyond about 3 counts.",
    )
    roughness_floor: float = _setting(
        4.0,
        "The same for a curve's roughness, in usual ones, so that only one of about twice the usual counts.",
    )
    middle_reach: float = _setting(
        0.2,
        "The middle is the mean of the quantiles this far to each side of the median, which is steadier.",
        most=0.5,
    )
    tail_start: float = _setting(0.85, "The upper tail is the mean of the quantiles from here.", 0.5, 1)
    tail_end: float = _setting(0.99, "And to here, which leaves out the few wildest true matches.", 0.5, 1)
    least_outside_share: float = _setting(
        0.01,
        "Where the components span every feature, only rounding is left; the unit there is this share.",
        1e-9,
    )
    least_step: float = _setting(
        0.1, "A measure that hardly varies in the population still gets this step.", 1e-6
    )
    extreme_sources: int = _setting(
        4,
        "The population's extreme is the mean of its oddest so many sources, so that none of them sets it.",
        1,
    )
    room_sources: float = _setting(
        15.0,
        "The extreme gets this many steps of room, over the number of sources: few show little of a tail.",
    )
    edge_start: float = _setting(
        0.7, "Steps from the middle at which a set begins to lie at the population's edge."
    )
    edge_end: float = _setting(1.35, "From here only the sets' closeness counts, and not their rarity.")
    far_start: float = _setting(-0.55, "Steps from the extreme at which support for a remote set tapers.", -5)
    far_end: float = _setting(0.35, "From here there is none: no source of the population was so remote.", -5)
    foreign_start: float = _setting(
        2.5, "Steps from the middle at which a remote set's factor tapers either way."
    )
    foreign_end: float = _setting(
        3.3, "From here there is none, as wrong units or another instrument lie beyond."
    )
    least_foreign_step: float = _setting(
        0.6,
        "The least step for that, so that a merely unusual source keeps its support for different sources.",
    )
    range_start: float = _setting(
        0.1,
        "The factor also tapers either way once the median feature lies so many ranges outside the population's.",
    )
    range_end: float = _setting(
        0.3, "From here there is none. A new source of the population is hardly ever so far."
    )
    score_range_start: float = _setting(
        0.25,
        "A listed score's factor tapers from this many lengths outside those validated. New extremes lie nearer.",
    )
    score_range_end: float = _setting(
        0.75, "From here there is none, as another matcher or scale lies beyond."
    )
    wild_score: float = _setting(
        10,
        "A labelled score this many times the width of the bulk beyond it is taken for a fault, and left out.",
        1,
    )
    odd_start: float = _setting(
        0.0, "Steps from the extreme at which a pair's difference or scatter begins to cost it support.", -5
    )
    odd_end: float = _setting(0.9, "From here there is none: no true match in the population was so odd.", -5)
    peak_start: float = _setting(
        0.9,
        "Steps from the middle at which a peak costs support. From the extreme, one stray peak would hide all.",
    )
    peak_end: float = _setting(
        1.9, "From here there is none. Few true matches in the populations went further."
    )
    shift_reach: float = _setting(
        0.01,
        "The share of a spectrum by which a pair is tried shifted. A larger shift makes a set remote.",
        0,
        0.25,
    )
    least_shift_reach: int = _setting(5, "It is tried by at least this many points.")
    shift_start: float = _setting(
        0.4,
        "Support for different sources tapers from where a shift gains this much more than it does for the "
        "population's sources. No two of the populations' sources went so far.",
    )
    shift_end: float = _setting(1.0, "From here there is none. Most true matches pass it when one point off.")
    limit_error: float = _setting(
        0.15, "Steps by which a measure moves against its limit in another population."
    )
    closeness_floor: float = _setting(
        0.3, "Added to the sets' distance, since closeness beyond that is luck.", 1e-9
    )
    narrow_peak: float = _setting(1 / 450, "The width of a narrow peak, as a share of the spectrum.")
    broad_peak: float = _setting(
        1 / 180, "The width of a broad one. These two caught most in population trials."
    )
    least_peak_width: float = _setting(0.8, "A peak is at least this many points wide.", 0.3)
    peak_patterns: int = _setting(20, "Patterns of within-source variation that are no new peak.", 1)
    peak_clip: float = _setting(
        10.0, "Larger differences, in typical ones, are kept out of those patterns.", 1
    )
    noise_window: float = _setting(0.01, "A point's noise is averaged over this share of the spectrum.")
    least_noise: float = _setting(0.05, "No point's noise counts as less than this share of the mean one.")

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, (least, most) = getattr(self, setting.name), setting.metadata["range"]
            whole = isinstance(setting.default, int)
            if not isinstance(value, int if whole else int | float) or not least <= value <= most:
                limits = f"at least {least:g}" + (f" and at most {most:g}" if most < math.inf else "")
                raise InputError(
                    f"The recipe's {setting.name} must be a {'whole ' * whole}number of {limits}, not {value!r}."
                )

    @classmethod
    def reasons(cls) -> dict[str, str]:
        """What each constant is for."""
        return {setting.name: setting.metadata["reason"] for setting in fields(cls)}


DEFAULT_RECIPE = Recipe()
