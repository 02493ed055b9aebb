from .data.choices import Choices as Choices
from .prediction import predict as predict
from .results.fits import Fit as Fit
from .results.fits import FitWarning as FitWarning
from .results.fits import ModelFit as ModelFit
from .results.fits import load_fit as load_fit
from .run import fit as fit
from .simulation import simulate as simulate
