"""The model that is used when none is named."""

from hierarchy_ppl.worlds.world import World


def default_model(world: World) -> str:
    """The simplest built-in model that explains all the data of this world."""
    is_needed = {
        "tomov_features": bool(world._topology.features),
        "tomov_drift": world.reward_times is not None,
        "tomov_walks": world.has_walks,
    }
    needed = [name for name in is_needed if is_needed[name]] or ["tomov"]
    return needed[0] if len(needed) == 1 else "tomov_combined"
