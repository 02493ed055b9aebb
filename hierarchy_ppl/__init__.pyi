from .errors import InputError as InputError
from .errors import InputWarning as InputWarning
from .worlds.world import World as World

__version__: str
