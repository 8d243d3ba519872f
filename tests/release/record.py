"""Record what the checked-out code saves, as a release: `python -m tests.release.record NAME`.

Run it once for a release, on the lower bounds of NumPy and scikit-learn: newer ones read older pickles, but not the
reverse. The folder 0.1.0 is from commit 4dccea1, and the others are named after their commits.
"""

import json
import pickle
import platform
import re
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from fastnet import Network
from fastnet.cli import main
from tests.release import subjects


def write_json(path, contents):
    """With each innermost list on one line."""
    text = re.sub(r"\[[^][{}]*\]", lambda flat: json.dumps(json.loads(flat[0])), json.dumps(contents, indent=1))
    path.write_text(text + "\n", encoding="utf-8")


def record(folder):
    folder.mkdir()

    def dump(name, subject):
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(subject, protocol=4))

    results = {}
    for name, (make, train_on) in subjects.MODELS.items():
        model = make()
        dump(name, model)
        if hasattr(model, "save"):
            model.save(folder / f"{name}.npz")
        results[name] = {
            "attributes": subjects.public_attributes(model),
            "predictions": subjects.predictions(model),
            "trained on": train_on(model),
        }
    for name, (argument, setting) in subjects.SETTINGS.items():
        dump(name, setting)
        results[name] = subjects.fit_with(argument, setting)
    dump("history", subjects.HISTORY)
    for name, (_, _, flags) in subjects.COMMANDS.items():
        with tempfile.TemporaryDirectory() as scratch:
            saved, data = folder / f"{name}.npz", subjects.write_data(name, Path(scratch))
            assert main(["train", "--data", str(data), "--save", str(saved), "--seed", "0", *flags.split()]) == 0
            dump(name, Network.load(saved))
            results[name] = subjects.predicted_by_command(saved, data)

    versions = {package: version(package) for package in ("numba", "numpy", "scikit-learn")}
    write_json(folder / "environment.json", {"python": platform.python_version(), **versions})
    write_json(folder / "results.json", results)


if __name__ == "__main__":
    record(Path(__file__).parent / sys.argv[1])
