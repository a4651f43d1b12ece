"""The `kbf` command: parse, call the library, print."""

import gc
import io
import shlex
import sys
from collections.abc import Sequence

from kbf_jax.cli.parser import build_parser
from kbf_jax.compile_cache import keeping_compiled_code
from kbf_jax.errors import KbfError


def script() -> None:
    """The command as a process of its own, which may tune the interpreter."""
    gc.set_threshold(100_000)  # importing and tracing make millions of objects, and little garbage
    sys.setswitchinterval(0.0005)  # or a thread that is tracing stalls the other after every array operation
    status = main()
    gc.freeze()  # spares a last pass over all those objects
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 0, 1 for an error, 2 for a wrong option, or 130 if interrupted."""
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a label or a θ must not crash an old console
    arguments = (parser := build_parser()).parse_args(argv)
    if arguments.command == "compare" and not (
        arguments.comparisons or (arguments.known and arguments.trace)
    ):
        parser.error("compare needs --known and --trace, or --comparisons")
    arguments.command_line = shlex.join(["kbf", *argv])
    try:
        with keeping_compiled_code():
            from kbf_jax.cli import commands

            return commands.execute(arguments)
    except (KbfError, OSError) as error:
        print(f"kbf: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("kbf: interrupted. Earlier results are untouched.", file=sys.stderr)
        return 130
