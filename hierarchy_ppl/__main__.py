"""`python -m hierarchy_ppl` is the `hierarchy-ppl` command."""

import sys

from hierarchy_ppl.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
