"""The docs' examples run, their links lead somewhere, and every public name is documented."""

import inspect
import re
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import fastnet
from tests.support.inside.datasets import SAMPLE_AS_MNIST
from tests.support.public import MODULES, exports

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OPTIONAL = ["distributed", "mpi4py"]
WITH_COMMANDS = ["tables.md"]  # whose Python goes on from what their `fastnet` commands write


def as_python(commands):
    calls = [shlex.split(line)[1:] for line in commands.splitlines() if line.startswith("fastnet ")]
    return "import fastnet.cli\n" + "".join(f"assert fastnet.cli.main({call}) == 0\n" for call in calls)


def examples(page):
    blocks = re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [
        code if language == "python" else as_python(code)
        for language, code in blocks
        if language == "python" or page.name in WITH_COMMANDS
    ]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    # An example that imports PyTorch comes last on its page, so that the others can run without it.
    code = "\n".join(each for each in examples(page) if "import torch" not in each or find_spec("torch"))
    if missing := [name for name in OPTIONAL if f"from {name} import" in code and not find_spec(name)]:
        pytest.skip(f"needs {missing}")
    # Not a file, which worker processes would import and run again.
    command = [sys.executable, "-c", SAMPLE_AS_MNIST + code]  # tests download nothing
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=240, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", PAGES[0].read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(listed) == [page.name for page in PAGES[1:]]


@pytest.mark.parametrize("name", MODULES)
def test_public_names_have_docstrings(name):
    for public in exports(name).values():
        assert inspect.getdoc(public), public
        for member_name, member in inspect.getmembers(public, inspect.isfunction) if inspect.isclass(public) else ():
            assert member_name.startswith("_") or inspect.getdoc(member), member


def test_the_api_reference_covers_every_public_name():
    listed = re.findall(r"^::: (\S+)", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"), re.MULTILINE)
    modules = set(MODULES) - {"fastnet", "fastnet.network"}  # whose names are listed one by one
    assert set(listed) == modules | {f"fastnet.{name}" for name in fastnet.__all__}
