"""The `streammetrics` command: arguments in, report out.

Settings of the whole process are made here alone, so that the library never changes its host's.
"""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

_REUSED_BYTES = 31 << 20


def command() -> int:
    """Run the command, in a process that ends with it."""
    # Idle BLAS threads would spin on the cores that parse. This must come before NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Once glibc has freed a block this large, it reuses smaller ones. Until then it hands each
    # chunk's buffers back to the system, which must clear them again for the next.
    bytes(_REUSED_BYTES)
    gc.disable()  # modules are never garbage, and searching them is a tenth of a short run
    with suppress(ModuleNotFoundError):  # `main` says what to install
        import_module("streammetrics.replay")
    gc.freeze()
    gc.enable()
    status = main()
    gc.freeze()  # or Python would search once more as it exits
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or the process's own, and return its exit status."""
    from streammetrics.cli.arguments import with_negatives  # NumPy must wait for `command`
    from streammetrics.cli.ending import FAILED, INTERRUPTED, PIPE_CLOSED, complain
    from streammetrics.cli.parser import build_parser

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
