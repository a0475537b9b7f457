"""Honest error bars on word embeddings.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that
``pmemb --help`` and queries on a saved fit do not wait for PyMC.
"""

import lazy_loader

from pmemb import machine as _machine

__version__ = "0.3.0"

_machine.find_room_to_compile()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
