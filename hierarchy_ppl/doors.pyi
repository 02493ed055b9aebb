from .report.fit_methods import methods as methods
from .report.fit_report import write_fit as write_fit
from .reproduction.published import find_published as find_published
