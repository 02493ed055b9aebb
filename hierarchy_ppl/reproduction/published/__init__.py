"""The designs of the simulations and experiments of Tomov et al. (2020), and their findings."""

from collections.abc import Callable

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.reproduction.published import experiments, simulations
from hierarchy_ppl.studies.findings import Published

PUBLISHED: dict[str, Callable[[], Published]] = {
    **{f"sim{number}": getattr(simulations, f"sim{number}") for number in range(1, 6)},
    **{f"exp{number}": getattr(experiments, f"exp{number}") for number in range(1, 9)},
}


def find_published(name: str) -> Published:
    if (key := name.strip().lower()) not in PUBLISHED:
        raise InputError(f"There is no study {name!r}. The studies are: {', '.join(PUBLISHED)}.")
    return PUBLISHED[key]()
