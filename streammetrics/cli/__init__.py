"""The `streammetrics` command: arguments in, report out."""

import gc
import os
import sys
from collections.abc import Sequence

from streammetrics.cli.arguments import with_negatives
from streammetrics.cli.ending import FAILED, INTERRUPTED, PIPE_CLOSED, complain
from streammetrics.cli.parser import build_parser


def command() -> int:
    """`main`, for a process that ends with it."""
    status = main()
    gc.freeze()  # or Python would search all that is loaded for garbage, a tenth of a short run
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or the process's own, and return its exit status."""
    words = with_negatives(sys.argv[1:] if argv is None else argv)
    arguments = vars(build_parser().parse_args(words))
    del arguments["given"]
    try:
        status: int = arguments.pop("run")(arguments)
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # such as `| head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (ValueError, OverflowError, ModuleNotFoundError) as error:
        complain(str(error))
    return FAILED
