"""`python -m bvkit`."""

import sys

from bvkit.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
