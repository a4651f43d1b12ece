"""The kernels that are tried where the user names none. The favourite comes first."""

from kbf_jax.kernels import Distance, Gaussian, Kernel, LogDistance, Power
from kbf_jax.objects import Objects
from kbf_jax.schema import SPECTRUM, is_smooth, kind_of

_MANY_FEATURES = 50  # a few controls cannot learn a scale for so many, which mostly share their unit anyway

_AS_GIVEN = Gaussian()
_FREE_OF_UNITS = Distance(preprocess="power")
_LINEAR = Power(degree=2, preprocess="power")  # -d² makes the discriminant a linear one, blind to spread
_FREE_OF_INTENSITY = Gaussian(preprocess="root-unit-length")
_SLOPES = Power(degree=2, preprocess="derivative")

_FOR_SCORES = (
    _AS_GIVEN,
    LogDistance(floor=1.0, preprocess="standardise"),
    LogDistance(floor=1.0, preprocess="discriminant"),
)


def for_the_discriminant(controls: Objects) -> tuple[Kernel, ...]:
    if are_curves(controls):
        return _SLOPES, _AS_GIVEN, _FREE_OF_UNITS
    if controls.values.shape[1] < _MANY_FEATURES:
        return _FREE_OF_UNITS, _AS_GIVEN, _LINEAR
    if controls.values.min() >= 0:
        return _FREE_OF_INTENSITY, _AS_GIVEN, _FREE_OF_UNITS
    return _AS_GIVEN, _FREE_OF_UNITS


def for_the_score_model(controls: Objects) -> tuple[Kernel, ...]:
    return _FOR_SCORES[::-1] if are_curves(controls) else _FOR_SCORES


def are_curves(controls: Objects) -> bool:
    """Images with numbered columns must not pass for spectra, so the axis is ignored."""
    return kind_of(controls) == SPECTRUM and is_smooth(controls.values, on_an_axis=False)
