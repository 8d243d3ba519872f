"""The command, and what it writes to the docs."""

import re
from importlib import import_module

import pytest

from bench.__main__ import SPEED, main, summaries
from bench.harness.checkouts import ROOT
from bench.harness.pages import DOCS, blocks, machines, publish


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setattr("bench.harness.pages.MACHINE_PAGE", tmp_path / "performance.md")
    (tmp_path / "performance.md").write_text("<!-- machine --><!-- /machine -->")
    path = tmp_path / "page.md"
    path.write_text("top\n<!-- a --><!-- /a -->\n<!-- b --><!-- /b -->\n")
    return path


def test_a_block_is_replaced_and_the_rest_kept(page):
    publish(page, "b", "kept", "Zen.")
    publish(page, "a", "old", "Zen.")
    publish(page, "a", r"new \1", "Zen.")
    assert page.read_text().startswith("top\n<!-- a -->\n\nnew \\1\n\n<!-- /a -->\n<!-- b -->\n\nkept\n")
    with pytest.raises(ValueError, match="no block"):
        publish(page, "c", "new", "Zen.")


def test_each_machine_is_stated_once_with_its_experiments(page):
    publish(page, "a", "figures", "Zen: 2 cores.")
    publish(page, "b", "figures", "Xeon.")
    assert machines() == {"a": "Zen: 2 cores.", "b": "Xeon."}
    publish(page, "a", "figures", "Xeon.")
    assert blocks(page.with_name("performance.md")) == {"machine": "- `a`, `b`: Xeon."}


def test_only_publish_writes_the_page(page, monkeypatch, capsys):
    page.write_text("<!-- sweep -->old<!-- /sweep -->")
    monkeypatch.setattr("bench.experiments.sweep.PAGE", page)
    monkeypatch.setattr("bench.experiments.sweep.run", lambda options: ["new"])
    monkeypatch.setattr("bench.__main__.describe_machine", lambda: "Zen.")
    main(["sweep"])
    assert (capsys.readouterr().out, blocks(page), machines()) == ("new\n\nZen.\n", {"sweep": "old"}, {})
    main(["sweep", "--publish"])
    assert (blocks(page), machines()) == ({"sweep": "new"}, {"sweep": "Zen."})


def test_speed_runs_the_other_experiments_after_one_fails(monkeypatch):
    commands = []
    monkeypatch.setattr("subprocess.call", lambda command, cwd: commands.append(command[3:]) or "short" in command)
    with pytest.raises(SystemExit, match=r"failed: short$"):
        main(["speed", "--publish"])
    assert commands == [[name, "--publish"] for name in SPEED]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "--publish", "--rows", "predict/*", "--contenders", "batch"], "needs every row"),
        (["compare", "--rows", "nothing"], "no row matches"),
        (["release", "--publish"], "unrecognized"),
        (["release", "--rounds", "0"], "whole number from 1"),
    ],
)
def test_bad_arguments_are_refused(arguments, message, capsys):
    with pytest.raises(SystemExit):
        main(arguments)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", sorted(summaries().keys() - {"layer_norms", "products", "release"}))
def test_each_experiment_has_its_block_and_its_machine(name):
    if name in ("estimators", "reading", "tables"):
        pytest.importorskip("sklearn")
    has_figures = bool(blocks(import_module(f"bench.experiments.{name}").PAGE)[name])
    assert (name in machines()) == has_figures


def test_the_docs_pass_no_verdicts():
    pages = [ROOT / "README.md", *DOCS.glob("*.md")]
    verdict = re.compile(r"\(target\b|\| +Target +\||, met\b|\bmissed\b")
    assert [page.name for page in pages if verdict.search(page.read_text(encoding="utf-8"))] == []
