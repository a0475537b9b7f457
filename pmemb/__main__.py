"""``python -m pmemb`` is the ``pmemb`` command."""

import sys

from pmemb.cli import main

if __name__ == "__main__":
    sys.exit(main())
