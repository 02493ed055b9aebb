"""How long a run is: the user's choices, the defaults that suit a world, and the limits."""

from math import prod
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
