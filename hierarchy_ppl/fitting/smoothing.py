"""A person's hierarchy on any trial, given all their answers, before it and after."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.choices import Choices
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.fitting.candidates import ModelLike, Setting, find_candidates
from hierarchy_ppl.fitting.data.sessions import Array, rows_by_session, sessions_of
from hierarchy_ppl.fitting.likelihood.inertia import INERTIA
from hierarchy_ppl.fitting.likelihood.inertia_grid import at_focus
from hierarchy_ppl.fitting.likelihood.rules import Rule, blank_trial
from hierarchy_ppl.fitting.participants import tables
from hierarchy_ppl.fitting.results.own_hierarchy import OwnHierarchy
from hierarchy_ppl.jobs.running import HERE
from hierarchy_ppl.responses.lookup import BUILT_IN_RESPONSES, Asked, find_responses
from hierarchy_ppl.worlds.several import UNNAMED, Worlds
from hierarchy_ppl.worlds.world import World

_SETTINGS = ("method", "particles", "sampled_links", "carry_over")
_NEGLIGIBLE = 1e-12


class Recipe(NamedTuple):
    """What it takes to follow one of a fit's participants again."""

    model: ModelLike | None  # None if it was the user's own, and the fit has been stored
    response: Asked | None
    parameters: Mapping[str, Any]
    setting: Setting
    trials: pd.DataFrame  # with the column `scored`

    @classmethod
    def stored(
        cls,
        name: str,
        held: Mapping[str, Any],
        world: Worlds,
        trials: pd.DataFrame,
        settings: Mapping[str, Any],
        seed: int,
    ) -> "Recipe":
        """From what a fit's file holds. Only built-in names, with numbers, are run from it."""
        model = settings.get("descriptions", {}).get(name, {}).get("built_in")
        response = str(settings.get("response", "")).split(",")
        how = {key: settings[key] for key in _SETTINGS if key in settings}
        whole = {
            key: int(v) if isinstance(v, float) and v.is_integer() else v for key, v in held.items()
        }
        return cls(
            None if any(isinstance(v, str) for v in held.values()) else _name_or_none(model),
            response if {*response} <= {*BUILT_IN_RESPONSES} else None,
            whole,
            Setting(world, seed=seed, **how),
            trials,
        )

    def without_code(self) -> "Recipe":
        """For a pickle, which cannot hold a user's."""
        responses = find_responses(self.response) if self.response else ()
        is_built_in = all(each in BUILT_IN_RESPONSES.values() for each in responses)
        return self._replace(
            model=_name_or_none(self.model), response=self.response if is_built_in else None
        )

    def row_of(self, participant: str, trial: int | None) -> int:
        """By default, their last trial in the world of their last scored response."""
        trials = self.trials
        rows = np.flatnonzero(trials["participant"] == participant)
        if trial is None:
            if UNNAMED not in self.setting.worlds:
                worlds, is_scored = (trials[name].to_numpy()[rows] for name in ("world", "scored"))
                rows = rows[worlds == worlds[is_scored][-1]]
            return int(rows[-1])
        for row in rows[trials["trial"].to_numpy()[rows] == trial]:
            return int(row)
        raise InputError(f"Participant {participant} has no trial {trial!r}.")

    def follow(self, row: int, draws: Mapping[str, Array]) -> OwnHierarchy:
        """On this row of the trials. `draws` are of that person's fitted parameters."""
        if self.model is None or self.response is None:
            name = "model" if self.model is None else "response"
            raise InputError(f"A stored fit holds no code, so give its {name} again, as {name}=.")
        person, responses = self.trials["participant"].iloc[row], find_responses(self.response)
        is_theirs = (self.trials["participant"] == person).to_numpy()
        trials, row = self.trials[is_theirs].reset_index(drop=True), int(is_theirs[:row].sum())
        setting, is_scored = self.setting.expecting(self.trials), trials["scored"].to_numpy()
        _, world, rows, _ = next(s for s in rows_by_session(setting.worlds, trials) if row in s[2])
        sessions = sessions_of(setting.world, trials, responses, is_scored, needs_all=False)
        if not (sessions := [each for each in sessions if each.world == world]):
            raise InputError(f"Participant {person} has no scored response in the world {world}.")
        # A theory's own parameters decide its table, so they stay at their means.
        means = {name: float(values.mean()) for name, values in draws.items()}
        with jax.enable_x64():
            given = {**means, **self.parameters}
            (plain,) = find_candidates([self.model], setting, responses, given)
            given = {INERTIA: 0.0} | given if plain.record.generative else given
            (candidate,) = find_candidates([self.model], setting, responses, given)
            if not candidate.setting.keeps:
                raise InputError(f"{candidate.name} has no generative model, so no posterior.")
            focused = sessions[0]._replace(focus=rows.tolist().index(row))
            (table,) = tables(candidate, HERE, [focused], trials)
            rule = candidate.rule.traced(jax.tree.map(lambda field: field[None], table))
            return smoothed(rule, table, world, setting.worlds[world], {**candidate.held, **draws})


def smoothed(
    rule: Rule, table: Choices, name: str, world: World, values: Mapping[str, Any]
) -> OwnHierarchy:
    """At the table's focus. Each value is one number, or a person's draws. Use 64-bit JAX."""
    sites = rule.run(blank_trial(), np.zeros(len(rule.free)), _firsts(values, rule))[1]
    count = max(map(np.size, values.values()))
    each = {
        key: np.broadcast_to(values.get(key, site["value"]), count).astype(float)
        for key, site in sites.items()
    }
    found = at_focus(rule._replace(free=()), table, each)
    rows = np.flatnonzero(found.max(axis=0) > _NEGLIGIBLE)
    levels = np.asarray(table.kept.levels)[rows, :, : world.num_states]  # less any padding
    return OwnHierarchy(name, levels, *(found[:, rows] / found[:, rows].sum(axis=1)[:, None]))


def _name_or_none(model: Any) -> str | None:
    return model if isinstance(model, str) and model.isidentifier() else None


def _firsts(values: Mapping[str, Any], rule: Rule) -> dict[str, Any]:
    return {name: np.ravel(own)[0] for name, own in values.items() if name not in rule.free}
