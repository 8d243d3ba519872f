"""The machinery around the clock: isolation, arithmetic, verdicts and the page."""

import os
from dataclasses import replace

import pytest

from bench import compare
from bench.compare import is_finalist, targets_table
from bench.contenders import BATCH, JAX, TORCH
from bench.isolation import run_isolated
from bench.report import PERFORMANCE_PAGE, figure, markdown_table, write_section
from bench.standings import Standing, Timing, flops_per_row
from bench.workloads import Target, Workload

WORKLOAD = Workload("SGD", (100, 20, 5), 10, 3, Target(4))


def test_isolated_runs_get_the_fair_environment(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")
    assert run_isolated(os.getenv, "OPENBLAS_CORETYPE") is None
    assert run_isolated(os.getenv, "OPENBLAS_NUM_THREADS", threads=1) == "1"
    assert os.environ["OPENBLAS_CORETYPE"] == "Nehalem"


def test_only_arithmetic_really_done_is_counted():
    assert flops_per_row(WORKLOAD, 1) == 2 * 4000 + 3 * 200
    assert flops_per_row(WORKLOAD, 0.25) == 2 * 1000 + 3 * 200
    assert flops_per_row(replace(WORKLOAD, task="predict"), 1) == 4000 + 200


@pytest.mark.parametrize(
    ("screened", "against", "expected"),
    [(1.05, "fastest peer", True), (1.5, "fastest peer", False), (1.5, "NumPy batch", True)],
)
def test_who_makes_the_whole_call(screened, against, expected):
    peers = {BATCH: Timing(screened, 1, False), JAX: Timing(1, 2, True)}
    assert is_finalist(BATCH, Standing(replace(WORKLOAD, target=Target(1, against)), peers)) == expected


def test_a_peer_gets_its_best_thread_count_whatever_the_screening_said(monkeypatch):
    monkeypatch.setattr(compare, "THREAD_COUNTS", [1, 2])
    monkeypatch.setattr(compare, "measure", lambda peer, workloads, threads: [3 * threads])
    standing = Standing(WORKLOAD, {JAX: Timing(1, 2, False)})
    compare.time_whole_calls(standing, with_fastnet=False)
    assert standing.fastest_peer == Timing(3, 1, True)


def test_a_missed_target_is_shown_like_a_met_one():
    peers = {JAX: Timing(6, 1, True), TORCH: Timing(8, 2, True)}
    float32 = replace(WORKLOAD, dtype="float32", target=Target(1.7, "float64"))
    standings = [Standing(WORKLOAD, peers, {1: 1.5, 2: 2}, 0.5), Standing(float32, peers, {1: 2, 2: 1}, 0.5)]
    *_, missed, met = targets_table(standings).splitlines()
    assert "3.00×, **missed**" in missed
    assert "0.75×" in missed
    assert "2.00×, met" in met


def test_figures_and_tables():
    assert [figure(value) for value in (0.004567, 12.34, 1876.5)] == ["0.00457", "12.3", "1,880"]
    assert markdown_table(["a", "time"], [["name", "1"]]) == "| a    | time |\n| ---- | ---: |\n| name |    1 |"


def test_a_section_is_replaced_and_the_rest_kept(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("top\n<!-- a -->old<!-- /a -->\n<!-- b -->kept<!-- /b -->\n")
    write_section("a", "new", page)
    assert page.read_text() == "top\n<!-- a -->\n\nnew\n\n<!-- /a -->\n<!-- b -->kept<!-- /b -->\n"
    with pytest.raises(ValueError, match="no section"):
        write_section("c", "new", page)


@pytest.mark.parametrize("name", ["compare", "sweep", "startup", "scaling"])
def test_the_page_has_a_section_for_each_command(name, tmp_path):
    page = tmp_path / "page.md"
    page.write_bytes(PERFORMANCE_PAGE.read_bytes())
    write_section(name, "new figures", page)
    assert "new figures" in page.read_text(encoding="utf-8")
