"""The entry point: run a command, and convert errors to a one-paragraph message and an exit status."""

import io
import os
import signal
import sys
from collections.abc import Sequence

from bvkit.core.errors import InputError, format_as_flags, format_names
from bvkit.core.garbage_collection import configure_garbage_collector

BAD_INPUT = 2
INTERRUPTED = 130
TERMINATED = 143


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `bvkit`, and return its exit status. Without `arguments`, it runs as the main program."""
    if arguments is None:
        configure_garbage_collector()
        # Tasks use one BLAS thread each. Idle threads would spin for 0.1 CPU seconds per core at import.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # The console may lack some characters.
    # Unwinding stops the workers and removes partial files, which the default action would leave.
    previous_handler = signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    try:
        _run_command(arguments)
    except KeyboardInterrupt:
        return _report_failure(
            "Interrupted. Repeat the command: a run directory keeps its completed tasks.", INTERRUPTED
        )
    except BrokenPipeError:  # The reader, such as `head`, has exited.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except InputError as error:
        return _report_failure(format_as_flags(str(error)))
    except OSError as error:
        location = f"{error.filename}: " if error.filename else ""
        return _report_failure(
            f"{location}{error.strerror or error}. Correct that and repeat the command; no data was lost."
        )
    except MemoryError:
        return _report_failure("Out of memory. Try fewer --jobs, or sum the features with --rank genus.")
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    return 0


def _run_command(arguments: Sequence[str] | None) -> None:
    from cyclopts import CycloptsError, UnusedCliTokensError

    from bvkit.cli.app import app

    try:
        app(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        message = str(error).rstrip()
        if isinstance(error, UnusedCliTokensError):
            message = (
                f"No option takes {format_names(error.unused_tokens or ())}. Put an option before each "
                "value, as in --metadata FILE, and quote a value that contains spaces."
            )
        command = " ".join(["bvkit", *(error.command_chain or ())])
        raise InputError(f"{message} See `{command} --help`.") from None


def _report_failure(message: str, status: int = BAD_INPUT) -> int:
    print("\r" * sys.stderr.isatty() + "bvkit: " + " ".join(message.splitlines()), file=sys.stderr)
    return status
