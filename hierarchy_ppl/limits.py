"""How many states each use of a world allows.

Nothing heavy is imported here, so a command can refuse a world before it is made or read.
"""

from typing import NamedTuple

from hierarchy_ppl.errors import InputError


class SizeLimit(NamedTuple):
    use: str
    max_states: int
    remedy: str = ""

    def check(self, num_states: int) -> None:
        if num_states > self.max_states:
            raise InputError(
                f"{self.use} is limited to {self.max_states:,} states, and this world has "
                f"{num_states:,}. {self.remedy}".rstrip()
            )


ANY_WORLD = SizeLimit("Any world", 2_000_000)
INFERENCE = SizeLimit("Inference", 500_000)
EXACT = SizeLimit("The exact method", 20, "Use --method mcmc.")
PAPER = SizeLimit("The paper's sampler", 2_000, "Use --method mcmc.")  # Its links are dense.
EXPLORER = SizeLimit("The explorer", 100_000, "Use the report, or plots with states=.")
NESTED = SizeLimit("A nested model", 10_000, "Use tomov with --levels 3.")
ONLINE = SizeLimit("Online learning or probing", 10_000)
SOLWAY = SizeLimit("Solway's model", 1_000)
SEARCH = SizeLimit("A search", 100)
