"""Logistic regression with a random intercept and slope, by the Laplace approximation.

Participants with the same responses share one term, so a fit takes milliseconds.
"""

from itertools import product
from math import exp, log, log1p

import numpy as np
from scipy.optimize import minimize

from hierarchy_ppl.compiled import compiled, inner
from hierarchy_ppl.inference.moves.target import Array

_STEP, _FIRST_SD = 1e-5, 0.3
_LARGEST_EFFECT, _LARGEST_SD = 15.0, 4.0  # in log odds


def mixed_slope(responses: Array) -> tuple[float, float]:
    """The slope of the log odds over equally spaced occasions, and its standard error.

    `responses` is (participants, occasions): 0 or 1, or the chances of independent responses. The
    standard error takes the fitted covariance of the random effects as known.
    """
    patterns = np.array(list(product([0.0, 1.0], repeat=responses.shape[1])))
    weights = np.where(patterns[:, None], responses, 1 - responses).prod(axis=2).mean(axis=1)
    data = patterns[weights > 0], weights[weights > 0], np.empty(3)
    fitted = plain = _fit(np.zeros(5), 0.0, data)
    mixed = _fit(np.append(plain[:2], [_FIRST_SD, 0.0, _FIRST_SD]), _LARGEST_SD, data)
    # With few occasions and a strong effect, the approximation rewards ever larger variances
    # that the data do not show. The regression without random effects then stands.
    if np.abs(mixed[2:]).max() < 0.99 * _LARGEST_SD:
        fitted = mixed
    _loss_and_gradient(fitted, *data)
    level, both, slope = data[2] * len(responses)
    with np.errstate(all="ignore"):
        return float(fitted[1]), float(np.sqrt(level / (level * slope - both**2)))


def _fit(start: Array, largest_sd: float, data: tuple[Array, Array, Array]) -> Array:
    bounds = [(-_LARGEST_EFFECT, _LARGEST_EFFECT)] * 2 + [(-largest_sd, largest_sd)] * 3
    # Unlike L-BFGS-B, TNC calls no BLAS, whose threads would take most of the time.
    options = {"maxfun": 500, "gtol": 1e-7, "ftol": 1e-13, "xtol": 1e-10}
    settings = {"method": "TNC", "jac": True, "bounds": bounds, "options": options}
    return minimize(_loss_and_gradient, start, data, **settings).x


@compiled
def _loss_and_gradient(
    values: Array, patterns: Array, weights: Array, information: Array
) -> tuple[float, Array]:
    moved, gradient = values.copy(), np.empty(5)
    for place in range(5):
        moved[place] = values[place] + _STEP
        above = _loss(moved, patterns, weights, information)
        moved[place] = values[place] - _STEP
        gradient[place] = (above - _loss(moved, patterns, weights, information)) / (2 * _STEP)
        moved[place] = values[place]
    return _loss(values, patterns, weights, information), gradient


@inner
def _loss(values: Array, patterns: Array, weights: Array, information: Array) -> float:
    """Minus the log likelihood of a participant; `information` is that of the fixed effects.

    `values` are the intercept, the slope, and the Cholesky factor a, b, c of the random effects:
    a participant adds a·u to the intercept and b·u + c·v to the slope, for standard normal u, v.
    """
    a, b, c = values[2], values[3], values[4]
    total = 0.0
    for place in range(3):
        information[place] = 0.0
    for row in range(len(patterns)):
        u = v = step_u = step_v = 0.0
        lowest = np.inf
        for _ in range(200):
            level, slope = values[0] + a * u, values[1] + b * u + c * v
            loss, r0, r1, w0, w1, w2 = _sums(level, slope, patterns[row])
            loss += (u * u + v * v) / 2
            if loss > lowest + 1e-13:  # Newton's step overshot
                step_u, step_v = step_u / 2, step_v / 2
                u, v = u - step_u, v - step_v
                continue
            lowest = loss
            uu = 1 + a * a * w0 + 2 * a * b * w1 + b * b * w2
            uv, vv = c * (a * w1 + b * w2), 1 + c * c * w2
            determinant = uu * vv - uv * uv
            pull_u, pull_v = a * r0 + b * r1 - u, c * r1 - v
            step_u = (vv * pull_u - uv * pull_v) / determinant
            step_v = (uu * pull_v - uv * pull_u) / determinant
            if abs(step_u) + abs(step_v) < 1e-11:
                break
            u, v = u + step_u, v + step_v
        total += weights[row] * (lowest + log(determinant) / 2)
        # (W⁻¹ + Σ)⁻¹, written so that W may be singular.
        spread, share = w0 * w2 - w1 * w1, weights[row] / determinant
        information[0] += share * (w0 + spread * (b * b + c * c))
        information[1] += share * (w1 - spread * a * b)
        information[2] += share * (w2 + spread * a * a)
    return total


@inner
def _sums(
    level: float, slope: float, responses: Array
) -> tuple[float, float, float, float, float, float]:
    """The loss, and the moments over time of the residuals and of the variances."""
    loss = r0 = r1 = w0 = w1 = w2 = 0.0
    for occasion in range(len(responses)):
        time = occasion - (len(responses) - 1) / 2
        log_odds = level + slope * time
        tail = exp(-abs(log_odds))
        loss += log1p(tail) + max(log_odds, 0.0) - responses[occasion] * log_odds
        residual = responses[occasion] - (1.0 if log_odds > 0 else tail) / (1 + tail)
        variance = tail / (1 + tail) ** 2
        r0, r1 = r0 + residual, r1 + residual * time
        w0, w1, w2 = w0 + variance, w1 + variance * time, w2 + variance * time**2
    return loss, r0, r1, w0, w1, w2
