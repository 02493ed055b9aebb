"""How long a run is: the user's choices, the defaults that suit a world, and the limits."""

from math import ceil, inf, prod
from typing import NamedTuple

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.inference.mcmc.chains import Round
from hierarchy_ppl.inference.tracing.structure import ModelStructure

METHODS = ("auto", "mcmc", "exact", "paper")
MAX_CHAINS = 1_024
MAX_SWEEPS = 1_000_000_000
MAX_STORED_BYTES = 8_000_000_000
MAX_LEVELS = 10

_USUAL_BYTES = 400_000_000
_USUAL_DRAWS, _FEWEST_DRAWS = 1_000, 50
# A shortfall is a noisy guess, and stopping short of it costs only another look at the draws.
_CAUTION, _LEAST_GROWTH, _MOST_GROWTH = 0.7, 1.3, 3.0
# A run extends itself until it spans this many states and pairs swept: a few minutes.
_EXTENSION_WORK = 1.5e9


class Settings(NamedTuple):
    method: str
    chains: int
    warmup: int | None
    draws: int | None
    thinning: int | None
    levels: int | str
    progress: bool
    evidence: bool = False

    def checked(self) -> "Settings":
        if self.method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}.")
        require_count("chains", self.chains, most=MAX_CHAINS)
        for name, least in (("warmup", 0), ("draws", 1), ("thinning", 1)):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), least, MAX_SWEEPS)
        if self.levels != "auto":
            require_count("levels (unless it is 'auto')", self.levels, 2, MAX_LEVELS)
        return self

    @property
    def extends_itself(self) -> bool:
        return self.warmup is None and self.draws is None and self.thinning is None

    def first_round(self, structure: ModelStructure) -> Round:
        per_draw = self.chains * sum(
            prod(like.shape) * like.dtype.itemsize for like in structure.latents.values()
        )
        usual = min(max(_USUAL_BYTES // max(per_draw, 1), _FEWEST_DRAWS), _USUAL_DRAWS)
        draws = int(self.draws or usual)
        if draws * per_draw > MAX_STORED_BYTES:
            raise InputError(
                f"{self.chains} chains of {draws:,} draws would take {draws * per_draw / 1e9:,.1f} "
                f"GB, and the limit is {MAX_STORED_BYTES / 1e9:.0f} GB. Keep fewer draws, and "
                "raise thinning to run as long."
            )
        if self.method == "paper" and self.extends_itself:
            return Round(1, 2 * draws, draws, 8)  # the paper's 10,000 sweeps
        thinning = int(self.thinning or 1)
        warmup = max(usual, draws * thinning // 4) if self.warmup is None else int(self.warmup)
        return Round(1, warmup, draws, thinning)


def next_round(last: Round, draws: int, shortfall: float, work_per_sweep: float) -> Round | None:
    """What makes a run of `draws` draws longer, or None if that would take too long.

    `shortfall` is how many times longer it seems to need. If that is infinite, the chains are far
    apart: they warm up again, and none of their draws is kept.
    """
    growth = min(max(_CAUTION * shortfall, _LEAST_GROWTH), _MOST_GROWTH)
    thinning = min(ceil(last.thinning * growth), int(_EXTENSION_WORK / work_per_sweep / draws))
    if shortfall == inf:
        fresh = Round(last.number + 1, draws * thinning // 4, draws, thinning)
        return fresh if thinning >= 2 * last.thinning else None
    added = draws - draws * last.thinning // max(thinning, 1)
    return Round(last.number + 1, 0, added, thinning) if added > draws / 10 else None
