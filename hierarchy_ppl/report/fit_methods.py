"""A fit's methods paragraph: the participants, models, priors, sampler, versions and sources."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from hierarchy_ppl.fitting.likelihood.population import INDIVIDUAL, PARTIAL
from hierarchy_ppl.fitting.results.fits import Fit
from hierarchy_ppl.fitting.results.model_fit import ModelFit
from hierarchy_ppl.fitting.screening import MEANINGS
from hierarchy_ppl.report import fit_behaviour
from hierarchy_ppl.responses.lookup import stored_responses
from hierarchy_ppl.words import counted

# A source is listed if the paragraph cites its first author and year.
REFERENCES = (
    "Correa CG, Ho MK, Callaway F, Daw ND, Griffiths TL (2023). Humans decompose tasks by trading "
    "off utility and computational cost. PLoS Computational Biology 19(6): e1011087.",
    "Hoffman MD, Gelman A (2014). The No-U-Turn Sampler: adaptively setting path lengths in "
    "Hamiltonian Monte Carlo. Journal of Machine Learning Research 15: 1593–1623.",
    "Kumar R, Carroll C, Hartikainen A, Martin O (2019). ArviZ a unified library for exploratory "
    "analysis of Bayesian models in Python. Journal of Open Source Software 4(33): 1143.",
    "McNamee D, Wolpert DM, Lengyel M (2016). Efficient state-space modularization for planning: "
    "theory, behavioral and neural signatures. Advances in Neural Information Processing Systems "
    "29.",
    "Neal RM (2001). Annealed importance sampling. Statistics and Computing 11: 125–139.",
    "Phan D, Pradhan N, Jankowiak M (2019). Composable effects for flexible and accelerated "
    "probabilistic programming in NumPyro. arXiv:1912.11554.",
    "Piray P, Dezfouli A, Heskes T, Frank MJ, Daw ND (2019). Hierarchical Bayesian inference for "
    "concurrent model fitting and comparison for group studies. PLoS Computational Biology 15(6): "
    "e1007043.",
    "Rigoux L, Stephan KE, Friston KJ, Daunizeau J (2014). Bayesian model selection for group "
    "studies – revisited. NeuroImage 84: 971–985.",
    "Schapiro AC, Rogers TT, Cordova NI, Turk-Browne NB, Botvinick MM (2013). Neural "
    "representations of events arise from temporal community structure. Nature Neuroscience 16: "
    "486–492.",
    "Solway A, Diuk C, Córdova N, Yee D, Barto AG, Niv Y, Botvinick MM (2014). Optimal behavioral "
    "hierarchy. PLoS Computational Biology 10(8): e1003779.",
    "Stephan KE, Penny WD, Daunizeau J, Moran RJ, Friston KJ (2009). Bayesian model selection for "
    "group studies. NeuroImage 46: 1004–1017.",
    "Tomov MS, Yagati S, Kumar A, Yang W, Gershman SJ (2020). Discovery of hierarchical "
    "representations for efficient planning. PLoS Computational Biology 16(4): e1007594.",
    "Vehtari A, Gelman A, Gabry J (2017). Practical Bayesian model evaluation using leave-one-out "
    "cross-validation and WAIC. Statistics and Computing 27: 1413–1432.",
)
_LIBRARIES = {"python": "Python", "numpyro": "NumPyro", "jax": "JAX", "numba": "Numba"}
_LIBRARIES |= {"numpy": "NumPy", "arviz": "ArviZ"}
_MOST_CONDITIONS = 12  # whose sizes are spelled out


def methods(fit: Fit) -> tuple[str, list[str]]:
    """The paragraph, and its references."""
    sentences = [*_participants(fit), *fit_behaviour.scoring(fit)]
    for model in fit.models.values():
        sentences += [*_model(fit, model), *fit_behaviour.inertia(fit, model)]
    sentences += [
        *_planner(fit),
        *_pooling(fit),
        *_formulas(fit),
        *_sampler(fit),
        *_comparison(fit),
        *_prevalence(fit),
        *_software(fit),
    ]
    text = " ".join(sentences)
    return text, [source for source in REFERENCES if _is_cited(source, text)]


def _is_cited(source: str, text: str) -> bool:
    year = source.partition("(")[2][:4]
    return bool(re.search(rf"\b{source.split()[0]}\b[^()\d]{{0,40}}\(?{year}", text))


def _participants(fit: Fit) -> Iterator[str]:
    table, settings = fit.screening(), fit.settings
    reasons = settings.get("excluded", {})
    if rules := settings.get("exclude"):
        criteria = []
        for rule in (rule for rule in rules if not rule.startswith("participant =")):
            count = sum(rule in met for met in reasons.values())
            criteria.append(f"{count:,} with {rule} ({MEANINGS[rule.split()[0]]})")
        if named := len(rules) - len(criteria):
            criteria.append(f"{named:,} by name")
        overlap = ", with some meeting several rules" * any(len(m) > 1 for m in reasons.values())
        people = counted(len(table), "participant")
        yield f"Of {people}, we excluded {len(reasons):,}: {_series(criteria)}{overlap}."
    fitted = table[table.index.isin(fit.trials["participant"][fit.trials["scored"]])]
    if silent := len(fit.unscored):
        yield f"{counted(silent, 'participant')} gave no response that could be scored."
    text = f"We fitted {counted(len(fit.models), 'model')} to {fit.extent}"
    if "condition" in fitted and 1 < fitted["condition"].nunique() <= _MOST_CONDITIONS:
        sizes = fitted["condition"].value_counts(sort=False).items()
        text += f" ({_series(f'{size:,} in {name or None}' for name, size in sizes)})"
    if phases := settings["phases"]:
        text += f", scoring only the phase{'s' * (len(phases) > 1)} {_series(phases)}"
    yield f"{text}. Each response was predicted from that participant's earlier trials."
    if span := settings.get("reward_span"):
        yield f"Priors on rewards were scaled to the span from {span[0]:g} to {span[1]:g}."


def _model(fit: Fit, model: ModelFit) -> Iterator[str]:
    own: dict[str, Any] = fit.settings.get("descriptions", {}).get(model.name, {})
    labels = {"theory": "theory", "rule": "response rule"}
    parts = [f"{label}: “{own[key]}”" for key, label in labels.items() if own.get(key)]
    text = f"The model {model.name}" + (f" ({'; '.join(parts)})" if parts else "")
    if priors := [f"{name} ~ {prior}" for name, prior in own.get("priors", {}).items()]:
        text += f" had {_priors(priors)}"
    elif model.samples:
        text += " had priors that this file does not record"
    else:
        text += " had no free parameter"
    held = [f"{k} = {v if isinstance(v, str) else format(v, 'g')}" for k, v in model.held.items()]
    yield text + (f", with {_series(held)} held fixed." if held else ".")
    if own.get("idle"):
        yield f"No response depended on its {_series(own['idle'])}, which we did not estimate."
    if own.get("caveat"):
        yield own["caveat"]
    if fit.settings["pooling"] == PARTIAL and priors:
        spreads = [f"{name}_sd ~ HalfNormal({scale:g})" for name, scale in own["spreads"].items()]
        if spreads:
            yield f"Its spread between participants had {_priors(spreads)}."
        if shared := [name for name in own["priors"] if name not in own["spreads"]]:
            yield f"Participants shared its {_series(shared)}."
    if own.get("centred") and fit.settings["pooling"] != INDIVIDUAL:
        yield f"Its group value of {_series(own['centred'])} was 0 on the unconstrained scale."
    if own.get("has_posterior"):
        how = {"exact": "summed exactly over partitions", "infer": "inferred afresh for each trial"}
        particles = f"approximated by particle filters of {fit.settings['particles']:,} particles"
        yield f"Its posterior over hierarchies was {how.get(model.likelihood, particles)}."


def _planner(fit: Fit) -> Iterator[str]:
    infers = any(own["has_posterior"] for own in fit.settings.get("descriptions", {}).values())
    if infers and any(each.travels for each in stored_responses(fit.settings["response"])):
        over = "the sampled links" if fit.settings.get("sampled_links") else "every edge"
        search = "hierarchical breadth-first search (Tomov et al. 2020)"
        yield f"Plans came from {search} over {over} between clusters."


def _pooling(fit: Fit) -> Iterator[str]:
    if not any(model.samples for model in fit.models.values()):
        return
    by, pooling = fit.settings["by"], fit.settings["pooling"]
    if pooling == PARTIAL:
        group = f"a group value for each {by}" if by else "the group's value"
        yield (
            f"Parameters that varied between participants were normal about {group} on the "
            "unconstrained (logit or log) scale, with the spread as their standard deviation. A "
            "parameter's prior was that of its group value."
        )
        cells = [m.individuals[["participant", "parameter"]] for m in fit.models.values()]
        if any(each.duplicated().any() for each in cells):
            yield f"A participant's deviation from the group was the same in each {by}."
    elif pooling == INDIVIDUAL:
        yield f"Each participant's parameters were fitted separately{f' in each {by}' * bool(by)}."
    else:
        yield f"All participants{f' in a {by}' * bool(by)} shared one value of each parameter."


def _formulas(fit: Fit) -> Iterator[str]:
    if formulas := fit.settings.get("formulas"):
        yield (
            "In each model that estimated the parameter, its group value was linear in covariates "
            f"on the unconstrained scale: {_series(formulas)}. Covariates were centred, with each "
            "participant weighted equally. A slope had a normal prior about 0, as wide as the "
            "parameter's own prior for one standard deviation of a number, or for one contrast of "
            "a category. We report slopes for each unit of the covariate."
        )


def _prevalence(fit: Fit) -> Iterator[str]:
    if fit.kinds.is_known:
        yield (
            "We also took each participant to follow one model, drawn from frequencies with a flat "
            "Dirichlet prior (Stephan et al. 2009). Each model's group values were estimated "
            "jointly with who followed it (Piray et al. 2019), by Gibbs sampling over importance "
            "samples of those values, with each participant's own parameters integrated out. "
            "Exceedance probabilities are protected against equal frequencies (Rigoux et al. 2014)."
        )
        yield from ["That sampler did not converge."] * bool(fit.kinds.doubt)


def _sampler(fit: Fit) -> Iterator[str]:
    runs = {name: m.diverging for name, m in fit.models.items() if m.diverging is not None}
    if not runs:
        return
    lengths = {name: f"{run.shape[1]:,}" for name, run in runs.items()}
    draws = f"{min(lengths.values())} draws"
    if len(set(lengths.values())) > 1:
        draws = _series(f"{length} draws for {name}" for name, length in lengths.items())
    yield (
        "We sampled with the No-U-Turn Sampler (Hoffman and Gelman 2014) in NumPyro (Phan et al. "
        f"2019), in {fit.settings['chains']} chains, each with {fit.settings['warmup']:,} warm-up "
        f"steps and {draws}."
    )
    found = [fit[name].diagnostics for name in runs]
    rhat, size = max(each.max_rhat for each in found), min(each.min_ess for each in found)
    divergent = sum(int(run.sum()) for run in runs.values())
    yield (
        f"The largest R-hat was {rhat:.3f}, the smallest effective sample size was {size:,.0f}, "
        f"and {counted(divergent, 'draw')} diverged."
    )
    if failed := [name for name in runs if not fit[name].converged]:
        yield f"The sampler did not converge for {_series(failed)}."
    yield "We report posterior means and central 90% intervals."


def _comparison(fit: Fit) -> Iterator[str]:
    table = fit.comparison()
    if len(table) < 2 or table["elpd"].isna().any():
        return
    text = f"We compared the models by the log probability of each {fit.unit}'s responses given "
    text += f"the other {fit.unit}s' (elpd)"
    if table["max_pareto_k"].notna().any():
        refits = sum(int(model.scores["refitted"].sum()) for model in fit.models.values())
        text += ", by Pareto-smoothed importance sampling (Vehtari et al. 2017) in ArviZ (Kumar et "
        text += f"al. 2019), with a largest Pareto k of {table['max_pareto_k'].max():.2f}"
        text += f" and {counted(refits, 'unreliable score')} replaced by refitting" * bool(refits)
    yield f"{text}. Standard errors of differences pair the {fit.unit}s."
    if doubtful := list(table.index[~table["reliable"]]):
        yield f"The scores of {_series(doubtful)} were unreliable, so we did not rank the models."


def _software(fit: Fit) -> Iterator[str]:
    listed = [f"{_LIBRARIES.get(name, name)} {number}" for name, number in fit.versions.items()]
    yield "The models' other settings were at their defaults."
    yield f"We used {_series(listed or ['hierarchy-ppl'])}, with the seed {fit.seed}."


def _priors(listed: list[str]) -> str:
    return f"the prior{'s' * (len(listed) > 1)} {_series(listed)}"


def _series(items: Iterable[str]) -> str:
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last
