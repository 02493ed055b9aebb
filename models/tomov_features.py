"""`tomov`, in which the states of a cluster also tend to look alike."""

from itertools import pairwise
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jax.scipy.special import gammaln
from numpyro import sample

from hierarchy_ppl import World
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.distributions.term import checked, positive
from hierarchy_ppl.models import tomov


def categorical(counts: Array, concentration: Any) -> Array:
    """A cluster's categories, with its Dirichlet-distributed proportions integrated out."""
    total = len(counts) * concentration
    each = gammaln(concentration + counts) - gammaln(concentration)
    return each.sum() + gammaln(total) - gammaln(total + counts.sum())


def normal(count: Array, total: Array, squares: Array, within: Any) -> Array:
    """A cluster's standardised values, with its variance and its mean integrated out."""
    weight, shape = within / (1 - within), 2 + count / 2
    scale = within + (squares - total**2 / (weight + count)) / 2
    widths = jnp.log(weight / (weight + count)) - count * np.log(2 * np.pi)
    return gammaln(shape) + 2 * jnp.log(within) - shape * jnp.log(scale) + widths / 2


def model(
    world: World, *, concentration: float = 1.0, within: float = 0.25, **parameters: Any
) -> Array:
    cluster = tomov.model(world, **parameters)
    observe_features(world, cluster, concentration, within)
    return cluster


def observe_features(world: World, cluster: Array, concentration: float, within: float) -> None:
    positive("concentration", concentration)
    checked("within", within, lambda share: 0 < share < 1, "between 0 and 1")
    features = world.features.loc[:, world.features.nunique() > 1]  # the rest say nothing
    if features.empty:
        return
    one_hot = [pd.get_dummies(column) for _, column in features.select_dtypes("category").items()]
    numbers = features.select_dtypes("number")
    spreads = numbers.std(ddof=0).to_numpy(float)
    z = ((numbers - numbers.mean()) / spreads).fillna(0.0)
    blocks = [*one_hot, numbers.notna(), z, z**2]
    ends = np.cumsum([block.shape[1] for block in blocks])[:-1]

    def score(size: Array, sums: Array, _: Array, *, concentration: Any, within: Any) -> Array:
        *counts, seen, total, squares = (sums[a:b] for a, b in pairwise([0, *ends, None]))
        measured = normal(seen, total, squares, within) - seen * np.log(spreads)
        return measured.sum() + sum(categorical(one, concentration) for one in counts)

    table = np.hstack([block.to_numpy(float) for block in blocks])
    factor = hd.ClusterLikelihood(
        world, cluster, score, states=table, concentration=concentration, within=within
    )
    sample("features", factor, obs=True)
