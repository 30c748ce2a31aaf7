"""`python -m streammetrics` is the `streammetrics` command."""

import sys

from streammetrics.cli import command

sys.exit(command())
