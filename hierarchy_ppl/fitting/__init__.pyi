from .data.choices import Choices as Choices
from .prediction import predict as predict
from .results.fits import Fit as Fit
from .results.fits import FitWarning as FitWarning
from .results.fits import load_fit as load_fit
from .results.model_fit import ModelFit as ModelFit
from .run import fit as fit
from .simulation import simulate as simulate
