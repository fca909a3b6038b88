"""The distribution of a value given the signal.

Each likelihood reduces a Gibbs sweep to a Gaussian problem: exactly by transforming the values, or
approximately by linearizing around the current signal.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from smoothrank.estimators.dynamic_factor.config import LIKELIHOOD
from smoothrank.utils.arrays import Array

_MIN_PROBABILITY = 1e-6
_MIN_LOG_MEAN = -30.0
# Outside these bounds on its exponent, the exponential transform continues linearly.
_EXPONENT_BOUNDS = (-0.9, 2.0)
_QUADRATURE_NODES, _QUADRATURE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


class ResponseMoments(NamedTuple):
    """On the scale of the values: the mean, its variance, and a value's variance around it."""

    mean: Array
    signal_variance: Array
    noise_variance: Array


@dataclass(frozen=True)
class Likelihood(ABC):
    """An observation model.

    Attributes
    ----------
    key
        Its identifier in `LIKELIHOODS` and in model files.
    label
        The name shown to users.
    has_identity_link
        Whether a value's mean is the signal's mean, whatever the variances.
    is_linearized
        Whether the working response depends on the signal, which makes a sweep approximate.
    is_scale_equivariant
        Whether a change of units multiplies the signal, as opposed to shifting it.
    """

    key: ClassVar[str]
    label: ClassVar[str]
    has_identity_link: ClassVar[bool] = False
    is_linearized: ClassVar[bool] = False
    is_scale_equivariant: ClassVar[bool] = True

    @abstractmethod
    def apply_link(self, values: Array) -> Array:
        """Transform `values` to the scale of the signal."""

    @abstractmethod
    def compute_response_moments(
        self, signal: Array, signal_variance: Array, noise_variance: Array
    ) -> ResponseMoments:
        """Transform the signal's mean and the two variances to the scale of the values."""

    def compute_working_response(self, values: Array, signal: Array) -> tuple[Array, Array]:
        """Compute the IRLS working response at `signal`, and its variance under the likelihood.

        Raises
        ------
        NotImplementedError
            Unless `is_linearized`.
        """
        raise NotImplementedError(f"{type(self).__name__} is not linearized.")


@dataclass(frozen=True)
class Gaussian(Likelihood):
    """value = signal + noise."""

    key = "gaussian"
    label = "Gaussian"
    has_identity_link = True

    def apply_link(self, values: Array) -> Array:
        return values

    def compute_response_moments(
        self, signal: Array, signal_variance: Array, noise_variance: Array
    ) -> ResponseMoments:
        return ResponseMoments(signal, signal_variance, noise_variance)


@dataclass(frozen=True)
class SqrtGaussian(Likelihood):
    """√value = signal + noise."""

    key = "root"
    label = "Gaussian, square-root transform"

    def apply_link(self, values: Array) -> Array:
        return np.sqrt(values)

    def compute_response_moments(
        self, signal: Array, signal_variance: Array, noise_variance: Array
    ) -> ResponseMoments:
        square = np.maximum(signal, 0) ** 2
        return ResponseMoments(
            mean=square + signal_variance + noise_variance,
            signal_variance=signal_variance * (4 * square + 2 * signal_variance),
            noise_variance=noise_variance * (4 * (square + signal_variance) + 2 * noise_variance),
        )


@dataclass(frozen=True)
class LogNormal(Likelihood):
    """log value = signal + noise."""

    key = "log-normal"
    label = "log-normal"
    is_scale_equivariant = False

    def apply_link(self, values: Array) -> Array:
        return np.log(values)

    def compute_response_moments(
        self, signal: Array, signal_variance: Array, noise_variance: Array
    ) -> ResponseMoments:
        signal_variance = np.minimum(signal_variance, LIKELIHOOD.max_log_scale_variance)
        noise_variance = np.minimum(noise_variance, LIKELIHOOD.max_log_scale_variance)
        mean = np.exp(signal + (signal_variance + noise_variance) / 2)
        return ResponseMoments(
            mean=mean,
            signal_variance=mean**2 * np.expm1(signal_variance),
            noise_variance=mean**2 * np.exp(signal_variance) * np.expm1(noise_variance),
        )


@dataclass(frozen=True)
class ExponentialTransformGaussian(Likelihood):
    """e^(`rate` · (value − `center`)) / `rate` = signal + noise.

    This is the transform of Manly (1976), with linear tails. A positive `rate` stabilizes a noise
    variance that decreases with the level, and a negative one a variance that increases.
    """

    key = "bent"
    label = "Gaussian, exponential transform"
    is_scale_equivariant = False

    center: float
    rate: float

    def apply_link(self, values: Array) -> Array:
        exponent = self.rate * (values - self.center)
        clipped = np.clip(exponent, *_EXPONENT_BOUNDS)
        return np.exp(clipped) * (1 + exponent - clipped) / self.rate

    def compute_response_moments(
        self, signal: Array, signal_variance: Array, noise_variance: Array
    ) -> ResponseMoments:
        """Invert the transform by Gauss–Hermite quadrature. The two variances keep their ratio."""
        std = np.sqrt(signal_variance + noise_variance)
        weights = _QUADRATURE_WEIGHTS / _QUADRATURE_WEIGHTS.sum()
        first_moment = 0 * signal
        second_moment = 0 * signal
        for node, weight in zip(_QUADRATURE_NODES, weights, strict=True):
            transformed = self.rate * (signal + node * std)
            clipped = np.clip(transformed, *np.exp(_EXPONENT_BOUNDS))
            exponent = np.log(clipped) + transformed / clipped - 1
            first_moment = first_moment + weight * exponent
            second_moment = second_moment + weight * exponent**2
        variance_ratio = np.maximum(second_moment - first_moment**2, 1e-16) / (self.rate * std) ** 2
        return ResponseMoments(
            mean=self.center + first_moment / self.rate,
            signal_variance=variance_ratio * signal_variance,
            noise_variance=variance_ratio * noise_variance,
        )


@dataclass(frozen=True)
class Poisson(Likelihood):
    """A count has the mean μ = e^signal, and the variance μ + noise variance · μ²."""

    key = "counts"
    label = "overdispersed Poisson"
    is_linearized = True
    is_scale_equivariant = False

    def apply_link(self, values: Array) -> Array:
        pseudo_count = _scale_by_rate(LIKELIHOOD.pseudo_count, values.mean())
        return np.log(values + pseudo_count)

    def compute_working_response(self, values: Array, signal: Array) -> tuple[Array, Array]:
        """The score is exact. For a count above its mean the curvature is a secant's slope.

        The step therefore does not overshoot.
        """
        log_mean = np.clip(signal, _MIN_LOG_MEAN, np.log(values.max() + 1) + 1)
        mean = np.exp(log_mean)
        residual = values - mean
        excess = np.maximum(residual / mean, 1e-9)
        curvature = mean * excess / np.log1p(excess)
        variance = 1 / np.maximum(
            curvature, _scale_by_rate(LIKELIHOOD.min_curvature, values.mean())
        )
        return log_mean + residual * variance, variance

    def compute_response_moments(
        self, signal: Array, signal_variance: Array, noise_variance: Array
    ) -> ResponseMoments:
        signal_variance = np.minimum(signal_variance, LIKELIHOOD.max_log_scale_variance)
        mean = np.exp(signal + signal_variance / 2)
        return ResponseMoments(
            mean=mean,
            signal_variance=mean**2 * np.expm1(signal_variance),
            noise_variance=mean + noise_variance * mean**2,
        )


@dataclass(frozen=True)
class Bernoulli(Likelihood):
    """A value is 1 with the probability 1 / (1 + e^(−signal)), and otherwise 0."""

    key = "bernoulli"
    label = "Bernoulli"
    is_linearized = True
    is_scale_equivariant = False

    def apply_link(self, values: Array) -> Array:
        """Compute the logit of each value, after averaging it with the overall rate."""
        probability = (values + (values.sum() + 1) / (len(values) + 2)) / 2
        return np.log(probability / (1 - probability))

    def compute_working_response(self, values: Array, signal: Array) -> tuple[Array, Array]:
        probability = _compute_sigmoid(signal)
        residual = values - probability
        minority_rate = min(values.mean(), 1 - values.mean())
        curvature = np.maximum(
            probability * (1 - probability), np.abs(residual) / LIKELIHOOD.max_newton_step
        )
        curvature = np.maximum(curvature, _scale_by_rate(LIKELIHOOD.min_curvature, minority_rate))
        return signal + residual / curvature, 1 / curvature

    def compute_response_moments(
        self, signal: Array, signal_variance: Array, noise_variance: Array
    ) -> ResponseMoments:
        """Use the probit approximation to the logistic-normal integral."""
        probability = _compute_sigmoid(signal / np.sqrt(1 + np.pi / 8 * signal_variance))
        total_variance = probability * (1 - probability)
        explained_fraction = 1 - 1 / np.sqrt(1 + 2 * total_variance * signal_variance)
        probability_variance = total_variance * explained_fraction
        return ResponseMoments(
            probability, probability_variance, total_variance - probability_variance
        )


LIKELIHOODS: dict[str, type[Likelihood]] = {
    Gaussian.key: Gaussian,
    SqrtGaussian.key: SqrtGaussian,
    LogNormal.key: LogNormal,
    ExponentialTransformGaussian.key: ExponentialTransformGaussian,
    Poisson.key: Poisson,
    Bernoulli.key: Bernoulli,
}


def _scale_by_rate(constant: float, rate: float) -> float:
    """Reduce a positive `constant` in proportion to a mean `rate` of events below 1."""
    return constant * min(float(rate), 1) + 1e-9


def _compute_sigmoid(signal: Array) -> Array:
    return np.clip((1 + np.tanh(signal / 2)) / 2, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
