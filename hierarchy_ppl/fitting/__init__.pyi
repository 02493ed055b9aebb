from .choices import Choices as Choices
from .prediction import predict as predict
from .results import Fit as Fit
from .results import FitWarning as FitWarning
from .results import ModelFit as ModelFit
from .results import load_fit as load_fit
from .run import fit as fit
from .simulation import simulate as simulate
