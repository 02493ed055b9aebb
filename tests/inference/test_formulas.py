"""A formula must give what JAX gives, and be refused where it cannot."""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from jax.scipy import special, stats

from hierarchy_ppl.inference.moves.formula import SUMS, tabulate
from hierarchy_ppl.inference.tracing.formulas import LogWeights, make_formula
from hierarchy_ppl.inference.tracing.recorder import NoFormulaError

TABLE = np.random.default_rng(0).normal(size=(6, 3))
WEIGHTS = np.random.default_rng(1).normal(size=100)


def whole(x):
    """Whole numbers from −9 to 9, some of which are out of an array's range."""
    return jnp.floor(x * 3).astype(int) % 19 - 9


def definite(x):
    return jnp.outer(x, x) + 4 * np.eye(len(x))


def solved(matrix, sides, left_side, lower, transpose_a, unit_diagonal):
    flags = {"lower": lower, "transpose_a": transpose_a, "unit_diagonal": unit_diagonal}
    sides = sides if left_side else sides.T
    return jax.lax.linalg.triangular_solve(matrix, sides, left_side=left_side, **flags).ravel()


FUNCTIONS = {
    "arithmetic": lambda x: (x[0] - x[1] * x[2]) / x[3] + x**3 + x**2 - abs(x) ** x[4] + 2**x,
    "logarithms": lambda x: jnp.log(abs(x)) + jnp.log1p(x * x) + jnp.expm1(x) + jnp.exp2(x),
    "special": lambda x: special.betaln(abs(x), 2.5) + special.xlogy(x, x * x) + special.erfc(x),
    "smooth": lambda x: jnp.tanh(x) + jnp.arctan2(jnp.sin(x), jnp.cos(x[0])) + special.erf(x),
    "links": lambda x: jax.nn.sigmoid(x) + jax.nn.softplus(x) + jax.nn.log_softmax(x),
    "roots": lambda x: jnp.sqrt(x * x) + jax.lax.rsqrt(x * x) + jnp.linalg.norm(x),
    "rounding": lambda x: jnp.ceil(x) + x % 0.7 + whole(x) // 4 + x.astype(int) + jnp.sign(x),
    "logic": lambda x: jnp.where(
        (x > 0) & ~(x >= 1) | (x < -1) ^ (x[0] != x), x, jnp.clip(x, 0, 1)
    ),
    "reductions": lambda x: x.max() * x.min() + x.prod() + (x > 0).any() + (x > -1).all() + x.var(),
    "running": lambda x: jnp.cumsum(x) + jnp.cumprod(x[::-1]) + jax.lax.cummax(x, reverse=True),
    "products": lambda x: (x @ TABLE) @ jnp.outer(x[:3], x).T[:3] + x.reshape(2, 3).sum(axis=0),
    "batched": lambda x: jnp.einsum("bij,bjk->bki", x.reshape(2, 3, 1), TABLE.reshape(2, 1, 9)),
    "layout": lambda x: jnp.stack([jnp.pad(x[1::2], (1, 2)), jnp.roll(x, 2), jnp.tile(x[:2], 3)]),
    "gather": lambda x: jnp.asarray(TABLE)[whole(x)] + x[whole(x[0])] + x[whole(x)][:, None],
    "two indices": lambda x: jnp.asarray(TABLE)[whole(x), whole(x[::-1])],
    "filled": lambda x: x.at[whole(x)].get(mode="fill", fill_value=7.0),
    "along": lambda x: jnp.take_along_axis(TABLE, (whole(x) % 3)[:, None], axis=1),
    "scatter": lambda x: jax.ops.segment_sum(TABLE * x[0], whole(x), 5) + x.at[2].set(4.0)[:3],
    "counts": lambda x: jnp.bincount(abs(whole(x)), length=6) * x,
    "densities": lambda x: stats.t.logpdf(x, 3.0) + dist.Gamma(2.0, x * x).log_prob(1.5),
    "scan": lambda x: jnp.append(
        *jax.lax.scan(lambda c, y: (c * x[0] + y[0], c - y[1]), 1.0, (x, TABLE[:, 0]), reverse=True)
    ),
    "normal": lambda x: stats.multivariate_normal.logpdf(x, TABLE[:, 0], definite(x)),
    "factors": lambda x: jnp.linalg.cholesky(jnp.stack([definite(x[:3]), definite(x[3:])])),
    "solves": lambda x: sum(
        number * solved(definite(x[:3]) + TABLE[:3], x.reshape(3, 2), *flags)
        for number, flags in enumerate(product((False, True), repeat=4), start=1)
    ),
    "ties": lambda x: jnp.round(whole(x) / 2) + jax.lax.round(whole(x) / 2) + x // 0.3,
    "whole powers": lambda x: 2 ** abs(whole(x)) + 3 ** abs(whole(x[0])) + jnp.log2(x * x),
    "masks": lambda x: (whole(x) & 1) + (whole(x) | 5) * (whole(x) ^ 6) + (whole(x) & -4),
    "bits": lambda x: (whole(x) & whole(x[0])) + (~whole(x) >> 1) * (whole(x) << 2 ^ whole(x[1])),
    "large betas": lambda x: special.betaln(abs(x), 10 ** (5 * abs(x[::-1]))),
    "tails": lambda x: special.ndtr(3 * x) + special.log_ndtr(30 * x) / (1 + x * x),
    "nothing": lambda x: x[:0].sum() + 3.0,
    "undefined": lambda x: jnp.isfinite(jnp.log(x)) + jnp.isnan(jnp.maximum(jnp.sqrt(x), 0.0)),
}


def formula_of(function):
    def score(scalars, labels, size, state_sums, edge_sums):
        values = jnp.ravel(function(state_sums))
        return LogWeights(cluster=values @ WEIGHTS[: len(values)])

    return make_formula(score, np.empty((0, 2)), 0, 6, 0)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_steps_agree_with_jax(name):
    points = np.random.default_rng(2).normal(size=(40, 6))
    with jax.enable_x64():
        formula = jax.tree.map(np.asarray, jax.jit(lambda: formula_of(FUNCTIONS[name]))())
        formula = formula._replace(layout=formula.layout._make(x.item() for x in formula.layout))
        values = np.array(jax.jit(jax.vmap(FUNCTIONS[name]))(points)).reshape(40, -1)
    formula = formula._replace(
        **{part: np.array(getattr(formula, part)) for part in ("steps", "registers", "ranges")}
    )
    outputs = np.array([formula.layout.cluster_score])
    found = tabulate(formula, SUMS + 2 + np.arange(6), points, outputs)[:, 0]
    assert found == pytest.approx(values @ WEIGHTS[: values.shape[1]], rel=1e-7)


@pytest.mark.parametrize(
    ("function", "reason"),
    [(jnp.sort, "'sort'"), (lambda x: (x[0] * np.ones(200_000)).sum(), "too long")],
)
def test_what_has_no_steps_is_refused(function, reason):
    with jax.enable_x64(), pytest.raises(NoFormulaError, match=reason):
        formula_of(function)
