"""Geweke's test: if the sampler is right, alternating it with the generator keeps the prior."""

import jax
import numpy as np
import pytest
from monte_carlo import MOST_ERRORS, errors
from numpyro.infer import Predictive
from scipy.special import expit, logit

import hierarchy_ppl as hp
from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.conditionals import complete
from hierarchy_ppl.inference.moves.target import DENSITIES
from hierarchy_ppl.inference.tracing.program import closed_target
from hierarchy_ppl.models import tomov

SIZE, WORLDS = 6, 9_000
PARAMETERS = {"penalty": 0.0, "alpha": 1.5, "mu_sd": 4.0}


@pytest.fixture(scope="module")
def generated():
    blank = hp.World.unobserved(SIZE, num_tasks=8)
    with jax.enable_x64():
        draws = Predictive(tomov.model, num_samples=WORLDS)(jax.random.key(0), blank, **PARAMETERS)
        return blank, jax.device_get(draws)


def statistics(pairs, data, labels, densities, bridges, theta, mu):
    """Of the latents alone, and of how they fit the data."""
    inside = labels[pairs[:, 0]] == labels[pairs[:, 1]]
    crossing = np.mean(labels[data["tasks"][:, 0]] != labels[data["tasks"][:, 1]])
    return [
        labels.max(),
        *densities,
        *densities**2,
        np.sum(inside & data["edges"]),
        np.sum(inside) * densities[0],
        crossing,
        crossing * densities[3],
        bridges.sum(),
        np.mean((mu - data["rewards"][:, 0]) ** 2),
        np.mean((mu - theta[labels]) ** 2),
        np.mean((theta - 15) ** 2),
    ]


def worst_drift(generated, parameters):
    blank, draws = generated
    first = blank.observe({name: values[0] for name, values in draws.items()})
    # Every world has one reward per state, so only the data differ from the first one's target.
    template, differences = closed_target("tomov", first, parameters), []
    for index in range(WORLDS):
        data = {name: values[index] for name, values in draws.items()}
        target = template._replace(
            pairs=blank.pairs[data["edges"]],
            num_edges=int(data["edges"].sum()),
            tasks=data["tasks"].astype(float),
            reward_means=data["rewards"][:, 0].copy(),
        )
        densities = np.array([data[name] for name in DENSITIES])
        walk = advance.blank(SIZE)._replace(labels=data["cluster"], logits=logit(densities))
        walk = advance.draw(target, walk, index, 1, 10)[0]
        _, bridges, theta, mu, *_ = complete(target, index, walk.labels[None], walk.logits[None])
        before = data["cluster"], densities, data["bridges"], data["theta"], data["mu"]
        after = walk.labels, expit(walk.logits), bridges[0], theta[0], mu[0]
        differences.append(
            np.subtract(*(statistics(blank.pairs, data, *x) for x in (after, before)))
        )
    return errors(np.array(differences), 0.0).max()


@pytest.mark.slow
def test_the_sampler_keeps_the_joint_distribution(generated):
    assert worst_drift(generated, PARAMETERS) < MOST_ERRORS


@pytest.mark.slow
def test_a_sampler_for_a_slightly_different_model_does_not(generated):
    assert worst_drift(generated, PARAMETERS | {"alpha": 1.2}) > MOST_ERRORS
