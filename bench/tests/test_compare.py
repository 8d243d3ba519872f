"""The comparison is fair to the peers."""

from dataclasses import replace

import pytest

from bench.experiments import dense
from bench.experiments.compare import call_of, finalists, race, times_table
from bench.harness.contenders import AUTOCAST, BATCH, FASTNET, JAX, TORCH, Entrant
from bench.harness.standings import Standing, Timing
from bench.harness.workloads import Workload

WORKLOAD = Workload("SGD", (100, 20, 5), 10, 30)
JAX_1, JAX_2, OURS_2 = Entrant(JAX, 1), Entrant(JAX, 2), Entrant(FASTNET, 2)


@pytest.mark.parametrize(("screened", "expected"), [(1.05, True), (1.5, False)])
def test_who_takes_turns(screened, expected):
    standing = Standing(WORKLOAD, {Entrant(BATCH, 1): screened, JAX_2: 1})
    assert (Entrant(BATCH, 1) in finalists(standing)) == expected


def test_a_peer_gets_its_best_thread_count_whatever_the_screening_said():
    standing = Standing(WORKLOAD, {JAX_1: 9, JAX_2: 1})
    standing.turns = race({entrant: lambda e=entrant: 3 * e.threads for entrant in finalists(standing)}, 3)
    assert standing.timing(JAX) == Timing(3, 1, True)


def test_only_a_peers_far_slower_thread_counts_leave_the_race():
    seconds = {JAX_1: 1.1, JAX_2: 1, Entrant(TORCH, 1): 9, Entrant(TORCH, 2): 5, OURS_2: 9}
    turns = race({entrant: lambda time=time: time for entrant, time in seconds.items()}, 3)
    assert turns == {entrant: [time] * 3 for entrant, time in seconds.items() if entrant != Entrant(TORCH, 1)}


def test_a_peer_keeps_every_row_and_fastnet_makes_the_whole_call():
    standing = Standing(WORKLOAD, {JAX_1: 50, JAX_2: 40})
    assert call_of(JAX_1, standing) == replace(WORKLOAD, epochs=1)
    assert call_of(OURS_2, standing) == WORKLOAD


def test_a_loss_is_shown():
    turns = {JAX_1: [1, 3, 1], Entrant(TORCH, 2): [8, 8, 8], OURS_2: [2, 4, 4]}
    row = times_table([Standing(WORKLOAD, turns=turns)], [JAX, FASTNET]).splitlines()[-1]
    assert row.replace("|", "").split()[-5:] == ["1,000", "(1)", "4,000", "(2)", "0.50×"]


def test_a_dense_row_has_its_fastest_peer_and_a_share_of_peak_only_in_float32():
    plain = Workload("fit", (100, 20, 5), 10, 1, "float32", density=1, rows=1000)
    seconds = {Entrant(AUTOCAST, 2): [0.008], Entrant(TORCH, 2): [0.004], OURS_2: [0.002]}
    rounded = Standing(replace(plain, precision="bfloat16"), turns=seconds)
    standings = [Standing(plain, turns={JAX_2: [0.001], OURS_2: [0.002]}), rounded]
    rows = [row.replace("|", "").split()[2:] for row in dense.table(standings, core_gflops=4.3).splitlines()[2:]]
    # A row takes 2 · 4,000 + 3 · 200 operations, which makes 4.3 GFLOP/s on two cores.
    assert rows[0] == ["float32", "2", "1", "–", "–", "2", "0.50×", "–", "50%"]
    assert rows[1] == ["bfloat16", "2", "–", "8", "4", "2", "2.00×", "4.00×", "–"]
