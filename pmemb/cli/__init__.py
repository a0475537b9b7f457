"""The ``pmemb`` command: a thin skin over the package. Results go to stdout, the rest to stderr.

These modules import NumPy and all that needs it inside functions, so that ``--help`` is instant.
"""

from pmemb.cli.run import main

__all__ = ["main"]
