"""The exact posterior before each trial, on a world whose partitions can be listed."""

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from math import log

import numpy as np

from hierarchy_ppl.errors import require_count
from hierarchy_ppl.inference.exact import task_log_likelihoods_by_trial
from hierarchy_ppl.inference.exact.cost import too_many_partitions
from hierarchy_ppl.inference.exact.reward_term import RewardTerm
from hierarchy_ppl.inference.exact.search import log_totals, partitions_above
from hierarchy_ppl.inference.exact.task_term import TaskTerm
from hierarchy_ppl.inference.exact.topology import topology_of
from hierarchy_ppl.inference.moves.target import Target
from hierarchy_ppl.inference.online.history import Observation
from hierarchy_ppl.inference.online.revisions import ModelReader
from hierarchy_ppl.inference.undefined import naming_states
from hierarchy_ppl.learning.belief import Belief, Weighed
from hierarchy_ppl.learning.trial import MAX_TRIALS, Trial, observations
from hierarchy_ppl.posterior.partitions import Array

_LOG_MOST_LEFT_OUT = log(1e-6)
ALPHAS = (1e-3, 1.0, 1e3)  # the ends and middle of the range over which an open alpha is checked
_DEPTHS = (40.0, 60.0, 90.0)  # nats below the evidence at which a search stops


class ExactFollower:
    """`probe` is the model's target before any trial, at alpha = 1 if it `has_alpha`."""

    method = "exact"

    def __init__(self, reader: ModelReader, probe: Target, has_alpha: bool) -> None:
        self.world = world = reader.world
        self.reader, self.probe, self.has_alpha = reader, probe, has_alpha
        with naming_states(world):
            self.topology = topology_of(probe)
        self.width = world.num_states if has_alpha else 1
        self.log_alphas = np.log(ALPHAS) if has_alpha else np.zeros(1)
        self.uses_tasks, table = "task" in reader.use.scored, probe.tasks.astype(np.int64)
        require_count("The number of the world's own tasks", int(table[:, 2].sum()), 0, MAX_TRIALS)
        self.is_faded = bool((table != probe.tasks).any())  # some count is not a whole number
        self.first_tasks = np.repeat(table[:, :2], table[:, 2], axis=0)

    def follow(
        self, trials: Sequence[Trial], at: Sequence[int], seed: int, retention: float
    ) -> Iterator[Weighed]:
        met = partial(observations, self.world, retention=retention if self.uses_tasks else 1.0)
        participant, done = _Participant(self, list(met(trials[: at[-1]]))), 0
        for position in at:
            for seen in met(trials[done:position]):
                participant.advance(seen)
            done = position
            yield participant.weighed()

    def revisions(self, met: Sequence[Observation]) -> Iterator[tuple[Array, Array, Array]]:
        """For each observation: partitions, and their log joint densities before and after it."""
        participant = _Participant(self, met)
        participant.weighed()
        for seen in met:
            earlier = copy.copy(participant)
            participant.advance(seen)
            participant.weighed()
            yield participant.revision(earlier)


class _Participant:
    """One participant's progress.

    The usual partitions have connected clusters, but enough data can outweigh the penalty on the
    others. So a bound on their weight is carried from trial to trial, and whenever it is no longer
    negligible, a search adds those that matter and tightens it.
    """

    def __init__(self, follower: ExactFollower, coming: Sequence[Observation]) -> None:
        self._follower, self._target = follower, follower.probe
        self._forgets = follower.is_faded or any(seen.kind == "forgetting" for seen in coming)
        later = [seen[1:3] for seen in coming if seen.kind == "task" and follower.uses_tasks]
        self._tasks = np.vstack([follower.first_tasks, np.array(later, int).reshape(-1, 2)])
        self._num_tasks = len(follower.first_tasks)
        self._rewards: RewardTerm | None = None
        self._labels, log_weights, _ = follower.topology.partitions
        self._columns = self._columns_of(self._labels)
        self._joint = self._by_trial(self._labels, log_weights)
        self._added: set[bytes] = set()
        self._log_joint = np.zeros(0)
        self._log_left_out = np.full(len(follower.log_alphas), np.inf)

    def advance(self, seen: Observation) -> None:
        before, self._target = self._target, self._follower.reader.revise(self._target, seen)
        if self._target is before:  # the model has no term for it
            return
        if seen.kind == "task":
            self._num_tasks += 1
            # No partition gives a goal other than the start a probability above a half.
            self._log_left_out -= log(2) * (seen.first != seen.second)
        else:
            self._rewards = None if seen.kind == "reward" else self._rewards
            self._log_left_out[:] = np.inf

    def weighed(self) -> Weighed:
        found = self._weigh()
        if self._follower.topology.is_complete:
            return found
        depths = iter(_DEPTHS)
        while (is_loose := self._log_left_out > self._evidence(found) + _LOG_MOST_LEFT_OUT).any():
            if (depth := next(depths, None)) is None:
                raise too_many_partitions()
            self._search(np.flatnonzero(is_loose), self._evidence(found) - depth)
            found = self._weigh()
        return found

    def revision(self, earlier: "_Participant") -> tuple[Array, Array, Array]:
        """`earlier` is a copy from before the last observation, and may lack some partitions."""
        if earlier._labels is not self._labels:
            earlier._labels, earlier._columns = self._labels, self._columns
            earlier._joint = self._joint
            earlier._weigh()
        return self._labels, earlier._log_joint, self._log_joint

    def _weigh(self) -> Weighed:
        if self._rewards is None:
            self._rewards = RewardTerm(self._target)
        log_weights = self._rewards.log_likelihoods(self._labels)
        if self._forgets:
            log_weights += self._joint[0] + TaskTerm(self._target).log_likelihoods(self._labels)
        else:
            log_weights += self._joint[self._num_tasks]
        self._log_joint = log_weights + self._rewards.log_constant + self._target.log_constant
        belief = Belief(self._follower.world, self._labels[:, None], log_weights)
        listed = len(self._follower.topology.partitions.labels)
        return Weighed(belief, self._columns, self._follower.width, listed)

    def _evidence(self, found: Weighed) -> Array:
        tilts = self._follower.log_alphas[:, None] * np.arange(1, self._follower.width + 1)
        return np.logaddexp.reduce(found.log_mass + tilts, axis=1)

    def _search(self, which: Array, floors: Array) -> None:
        topology, target = self._follower.topology, self._target
        constant, ceilings = topology.ceilings()
        ceilings += TaskTerm(target).ceilings() + RewardTerm(target).scores
        new = []
        for index in which:
            scores, floor = ceilings + self._follower.log_alphas[index], floors[index] - constant
            found, pruned = partitions_above(
                floor, scores, log_totals(scores), topology.broken, topology.most_broken + 1
            )
            self._log_left_out[index] = floors[index] + log(max(pruned, 1e-300))
            new += [row for row in found if row.tobytes() not in self._added]
            self._added.update(row.tobytes() for row in found)
        if new:
            labels, log_weights, _ = topology.weigh(np.array(new))
            self._labels = np.vstack([self._labels, labels])
            self._columns = np.append(self._columns, self._columns_of(labels))
            self._joint = np.hstack([self._joint, self._by_trial(labels, log_weights)])

    def _by_trial(self, labels: Array, log_weights: Array) -> Array:
        """Without each start's factor of 1/N, which the ceilings lack too."""
        if self._forgets:  # every count changes on each trial, so nothing carries over
            return log_weights[None]
        joint = task_log_likelihoods_by_trial(self._follower.probe, labels, self._tasks)
        joint += log(labels.shape[1]) * np.arange(len(joint))[:, None]
        joint += log_weights
        return joint

    def _columns_of(self, labels: Array) -> Array:
        return labels.max(axis=1).astype(np.int64) * self._follower.has_alpha
