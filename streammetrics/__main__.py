"""`python -m streammetrics` is the `streammetrics` command."""

import sys

from streammetrics.cli import main

sys.exit(main())
