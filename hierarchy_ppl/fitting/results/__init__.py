"""What a fit returns, stores and reports."""

import lazy_loader

# Pickles made by 0.1.0 look for these classes here.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"fits": ["Fit"], "model_fit": ["ModelFit"]}
)
