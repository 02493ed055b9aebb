"""The designs of the simulations and experiments of Tomov et al. (2020), and their findings."""

from collections.abc import Callable

from hierarchy_ppl.studies.published import experiments, simulations
from hierarchy_ppl.studies.published.findings import Published

PUBLISHED: dict[str, Callable[[], Published]] = {
    **{f"sim{number}": getattr(simulations, f"sim{number}") for number in range(1, 6)},
    **{f"exp{number}": getattr(experiments, f"exp{number}") for number in range(1, 9)},
}
