"""The only way from a room to one above it, for conveniences such as `Posterior.explore()`.

`doors.pyi` lists what lies behind the doors. Each is imported when it is first called.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub("hierarchy_ppl", __file__)
