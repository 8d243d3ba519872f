"""The `fastnet` command. docs/cli.md describes it."""

from collections.abc import Sequence

from . import _console, _parser

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, by default the process's own, and return its exit status."""

    def command() -> None:
        options = _parser.build().parse_args(argv)
        options.run(options)

    return _console.run(command)
