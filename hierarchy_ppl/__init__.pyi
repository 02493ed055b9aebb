from .choices import Choices as Choices
from .comparing.comparison import Comparison as Comparison
from .comparing.predictive import PredictiveCheck as PredictiveCheck
from .comparing.predictive import predictive_check as predictive_check
from .comparing.run import compare as compare
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import InputError as InputError
from .errors import InputWarning as InputWarning
from .errors import ModelError as ModelError
from .inference.run import infer as infer
from .inference.run import infer_many as infer_many
from .planning import Hierarchy as Hierarchy
from .planning import Plan as Plan
from .planning import plan as plan
from .posterior import Posterior as Posterior
from .posterior import load as load
from .readers import load_world as load_world
from .worlds.world import World as World

__version__: str
