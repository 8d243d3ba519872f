"""Run one experiment, or all that publish a speed, and print the results."""

import argparse
import ast
import subprocess
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from bench.harness.checkouts import ROOT
from bench.harness.machine import describe_machine
from bench.harness.pages import publish
from bench.harness.report import UsageError, note

# Roughly how many minutes each takes on two cores with full MNIST. `speed` runs the first group, in this order.
SPEED = {
    "compare": 3.5,
    "dense": 0.9,
    "short": 0.7,
    "serving": 0.4,
    "startup": 0.5,
    "estimators": 1,
    "ensemble": 0.3,
    "functions": 0.5,
    "sweep": 0.7,
    "reading": 0.5,
}
OTHERS = {
    "accuracy": 1,
    "products": 0.3,
    "layer_norms": 0.2,
    "release": 2,
    "explain": 0.7,
    "table_predict": 0.7,
    "export": 0.3,
    "trainer": 0.7,
    "sac": 5,
    "surrogate": 4,
    "tables": 13,
    "record": 16,
}


def summaries() -> dict[str, str]:
    """Read each experiment's summary without importing it, since some need optional packages."""
    files = sorted(Path(__file__).with_name("experiments").glob("[!_]*.py"))
    return {file.stem: ast.get_docstring(ast.parse(file.read_bytes())).splitlines()[0] for file in files}


def listing() -> str:
    entries = summaries() | {"speed": f"Run {', '.join(SPEED)}."}
    minutes = SPEED | OTHERS | {"speed": round(sum(SPEED.values()))}
    lines = (f"  {name:<14}{minutes.get(name, '?'):>4} min  {summary}" for name, summary in entries.items())
    return "\n".join(["usage: python -m bench NAME [--help] [--publish]", "", *lines])


def run_speed_experiments(arguments: Sequence[str]) -> None:
    """Run each in a process of its own. One that fails does not stop the others."""
    parser = argparse.ArgumentParser("python -m bench speed", description=f"Run {', '.join(SPEED)}.")
    parser.add_argument("--publish", action="store_true", help="write the results to the docs")
    options = ["--publish"] if parser.parse_args(arguments).publish else []
    failed = []
    for name in SPEED:
        began = time.perf_counter()
        if subprocess.call([sys.executable, "-m", "bench", name, *options], cwd=ROOT):
            failed.append(name)
        note(f"{name} took {(time.perf_counter() - began) / 60:.1f} minutes")
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")


def main(arguments: Sequence[str]) -> None:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(listing())
        return
    name, *rest = arguments
    if name == "speed":
        run_speed_experiments(rest)
        return
    if name not in summaries():
        raise SystemExit(f"no experiment is named {name!r}\n{listing()}")

    experiment = import_module(f"bench.experiments.{name}")
    parser = argparse.ArgumentParser(f"python -m bench {name}", description=experiment.__doc__, allow_abbrev=False)
    parser.set_defaults(publish=False)
    if hasattr(experiment, "PAGE"):
        parser.add_argument("--publish", action="store_true", help=f"write the results to docs/{experiment.PAGE.name}")
    if hasattr(experiment, "add_arguments"):
        experiment.add_arguments(parser)
    options = parser.parse_args(rest)

    try:
        text = "\n\n".join(experiment.run(options))
    except UsageError as error:
        parser.error(str(error))
    machine = describe_machine()
    print(text, machine, sep="\n\n")
    if options.publish:
        publish(experiment.PAGE, name, text, machine)


if __name__ == "__main__":
    main(sys.argv[1:])
