"""`fastnet.mpi.fit` under a real `mpiexec`. Each job runs one function of this file on every rank."""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import warnings
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numba
import numpy as np
import pytest

from fastnet import EarlyStopping, Network, _engine, optim
from fastnet.augment import Distort
from tests.support.functions import ROBUST, own_gaussian, own_huber, own_silu
from tests.support.inside import machine
from tests.support.networks import parameters

MPIEXEC = shutil.which("mpiexec", path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]))


def under_mpiexec(test):
    needs_mpi = pytest.mark.skipif(not (MPIEXEC and find_spec("mpi4py")), reason="needs mpi4py and mpiexec")
    return pytest.mark.slow(needs_mpi(test))


ROWS = 24 * 25 + 1  # 25 steps an epoch: shares of 25 rows are uneven, and the last batch has one row
RECIPES = {
    "adam": {},
    "lazy": {"optimizer": optim.AdamW(lazy=True)},
    "plain": {"optimizer": optim.SGD(0.1), "shuffle": False},
    "everything": {
        "optimizer": optim.SGD(0.05, 0.9, True, 1e-3),
        "schedule": optim.Plateau(0.5, 0),
        "dropout": 0.2,
        "class_weight": "balanced",
        "validation": 0.1,
        "augment": Distort((10, 10)),
    },
}


def network(seed=0):
    return Network([100, 33, 17, 4], seed, activation="relu", output="softmax")


def examples():
    rng = np.random.default_rng(1)
    return rng.random((ROWS, 100)) * (rng.random((ROWS, 100)) < 0.15), rng.integers(0, 4, ROWS)


def launch(ranks, job, folder):
    network().predict(examples()[0])  # compiles once, rather than on every rank
    command = [MPIEXEC, "-n", str(ranks), sys.executable, __file__, job.__name__]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=120, check=False)


def succeed(ranks, job, folder):
    done = launch(ranks, job, folder)
    assert done.returncode == 0, done.stderr
    return done


def distance(one, other):
    return max(np.abs(a - b).max() for a, b in zip(one.weights + one.biases, other.weights + other.biases, strict=True))


def fit_every_recipe(fit, rank):
    X, y = examples()
    np.save(f"X{rank}.npy", X)
    for name, options in RECIPES.items():
        net = network(seed=rank)  # only rank 0's may count
        fit(net, np.load(f"X{rank}.npy", mmap_mode="r"), y, epochs=5, batch_size=25, **options)
        net.save(f"{name}{rank}.npz")


@pytest.mark.parametrize("ranks", [2, 3])
@under_mpiexec
def test_ranks_match_one_process_over_more_than_100_steps(ranks, tmp_path):
    succeed(ranks, fit_every_recipe, tmp_path)
    for name, options in RECIPES.items():
        alone = network()
        history = alone.fit(*examples(), epochs=5, batch_size=25, **options)
        first, *others = (Network.load(tmp_path / f"{name}{rank}.npz") for rank in range(ranks))
        assert distance(first, network()) > 0.01
        assert distance(first, alone) < 1e-9
        assert all(distance(first, other) == 0 for other in others)
        for field in ("loss", "val_loss", "val_accuracy", "lr"):
            np.testing.assert_allclose(getattr(first.history, field), getattr(history, field), rtol=1e-9)


def fit_in_own_units(fit, rank):
    X, y = examples()
    net = Network([3, 8, 1], rank, activation="tanh", output="identity")
    fit(net, 1e5 * X[:, :3] + 1e6, 1e3 * y, epochs=2, batch_size=25, validation=0.1)
    net.save(f"units{rank}.npz")
    return net


@under_mpiexec
def test_every_rank_learns_the_scaling_of_one_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    alone = fit_in_own_units(Network.fit, 0)
    succeed(2, fit_in_own_units, tmp_path)
    for net in (Network.load(f"units{rank}.npz") for rank in range(2)):
        assert net.scaling.equals(alone.scaling)
        assert distance(net, alone) < 1e-9


def fit_norms_and_skips(fit, rank):
    design = {"layer_norm": True, "skips": [(1, 2)]}
    net = Network([100, 17, 9, 17, 4], rank, activation="relu", output="softmax", **design)
    for frozen in [0, 2], []:
        fit(net, *examples(), epochs=1, batch_size=25, clip_norm=0.3, frozen=frozen)
    vector = np.concatenate([parameters(net), *net.norm_gains[:-1], *net.norm_biases[:-1]])
    np.save(f"layers{rank}.npy", vector)
    return vector


@under_mpiexec
def test_norms_skips_clipping_and_frozen_layers_match_one_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    alone = fit_norms_and_skips(Network.fit, 0)
    succeed(2, fit_norms_and_skips, tmp_path)
    np.testing.assert_allclose(np.load("layers0.npy"), alone, rtol=0, atol=1e-9)
    np.testing.assert_array_equal(np.load("layers1.npy"), np.load("layers0.npy"))


def regressions(fit, seed):
    """Two rows leave one of three ranks with none."""
    X, Y = examples()[0], np.random.default_rng(2).random((ROWS, 3))
    cases = [("gelu", output, cost) for output, cost, _ in ROBUST.values()] + [(own_silu(), "identity", own_huber())]
    cases.append(("gelu", "identity", own_gaussian()))
    recipes = [
        (ROWS, {"batch_size": 25}),
        (ROWS, {"optimizer": optim.LBFGS(weight_decay=0.01), "validation": 0.1, "sample_weight": Y[:, 0]}),
        (2, {"optimizer": optim.LBFGS()}),
    ]
    results = []
    for (activation, output, cost), (rows, options) in product(cases, recipes):
        net = Network([100, 9, 3], seed, activation=activation, output=output, cost=cost)
        y = Y[:rows, 0] if cost is own_gaussian() else Y[:rows]
        results += [fit(net, X[:rows], y, epochs=3, **options).loss, parameters(net)]
    for rows in ROWS, 2:  # more residuals than parameters, and fewer
        net = Network([5, 4, 3], seed, activation="gelu", output="identity")
        options = {"optimizer": optim.LevenbergMarquardt(), "sample_weight": Y[:rows, 0]}
        results += [fit(net, X[:rows, :5] + Y[:rows, :1], Y[:rows], epochs=3, **options).loss, parameters(net)]
    return np.concatenate(results)


def fit_regressions(fit, rank):
    np.save(f"{rank}.npy", regressions(fit, seed=rank))


@under_mpiexec
def test_robust_costs_users_functions_and_solvers_match_one_process(tmp_path):
    alone = regressions(Network.fit, seed=0)
    succeed(3, fit_regressions, tmp_path)
    first, *others = (np.load(tmp_path / f"{rank}.npy") for rank in range(3))
    np.testing.assert_allclose(first, alone, rtol=0, atol=1e-9)
    np.testing.assert_array_equal(others, [first, first])


def stop_early(fit, rank):
    by_callback = fit(
        network(), *examples(), epochs=9, callbacks=[lambda _, h: rank == 1 and len(h) == 2], progress=True
    )
    options = {"validation": 0.3, "early_stopping": EarlyStopping(2), "optimizer": optim.Adam(0.02)}
    Path(f"{rank}.txt").write_text(f"{len(by_callback)} {len(fit(network(), *examples(), epochs=99, **options))}")


@under_mpiexec
def test_ranks_stop_together_and_only_one_reports(tmp_path):
    done = succeed(3, stop_early, tmp_path)
    [lengths] = {(tmp_path / f"{rank}.txt").read_text() for rank in range(3)}
    by_callback, by_rule = map(int, lengths.split())
    assert by_callback == 2
    assert by_rule < 99
    assert done.stderr.count(" 0/9 ") == 1


def bad_input_on_one_rank(fit, rank):
    X, y = examples()
    X[7, 3] = np.nan if rank else 0
    fit(network(), X, y, epochs=2)


def exception_on_one_rank(fit, rank):
    fit(network(), *examples(), epochs=5, callbacks=[lambda *_: 1 / (1 - rank)])


def other_options_on_one_rank(fit, rank):
    fit(network(), *examples(), epochs=2 + rank)


def other_data_on_one_rank(fit, rank):
    X, y = examples()
    fit(network(), np.roll(X, rank, axis=0), y, epochs=2)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (bad_input_on_one_rank, "got NaN in row 7"),
        (exception_on_one_rank, "ZeroDivisionError"),
        (other_options_on_one_rank, "epochs must be the same on every rank, got 3 here and 2 on rank 0"),
        (other_data_on_one_rank, "X must be the same on every rank"),
    ],
)
@under_mpiexec
def test_a_fault_on_one_rank_ends_the_job_with_its_message(job, message, tmp_path):
    done = launch(2, job, tmp_path)
    assert done.returncode != 0
    assert "rank 1 ends the job" in done.stderr
    assert message in done.stderr


def train_with_checkpoints(fit, rank):
    def checkpoint(net, _):
        if len(net.history) == 3 and Path("doomed").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        if rank == 0:
            net.save("net.npz")

    net = Network.load("net.npz") if Path("net.npz").exists() else network()
    options = {"schedule": optim.Cosine(), "dropout": 0.1, "validation": 0.2, "callbacks": [checkpoint]}
    fit(net, *examples(), epochs=6 - len(net.history), batch_size=25, **options)


@under_mpiexec
def test_a_killed_job_resumes_with_the_same_result(tmp_path):
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    whole.mkdir(), killed.mkdir(), (killed / "doomed").touch()
    succeed(2, train_with_checkpoints, whole)
    assert launch(2, train_with_checkpoints, killed).returncode != 0
    assert len(Network.load(killed / "net.npz").history) == 2
    (killed / "doomed").unlink()
    succeed(2, train_with_checkpoints, killed)
    resumed, straight = Network.load(killed / "net.npz"), Network.load(whole / "net.npz")
    assert distance(resumed, straight) == 0
    assert resumed.history.val_loss == straight.history.val_loss


def fit_with_small_messages(fit, rank):
    class Limited(MPI.Intracomm):
        """Stands for an MPI whose counts overflow at 2,000 bytes."""

        def bcast(self, value):
            assert len(MPI.pickle.dumps(value)) <= 2000
            return super().bcast(value)

        def Bcast(self, array):
            assert array.nbytes <= 2000
            super().Bcast(array)

        def Allreduce(self, source, array):
            assert array.nbytes <= 2000
            super().Allreduce(source, array)

    mpi._MESSAGE_BYTES = 2000
    net = network(seed=rank)
    net.fit(*examples(), epochs=1)  # for an optimizer's state and a history to send
    fit(net, *examples(), epochs=1, comm=Limited(MPI.COMM_WORLD))
    net.save(f"{rank}.npz")


@under_mpiexec
def test_a_network_larger_than_a_message_goes_in_pieces(tmp_path):
    succeed(2, fit_with_small_messages, tmp_path)
    alone = network()
    for _ in range(2):
        alone.fit(*examples(), epochs=1)
    assert all(distance(Network.load(tmp_path / f"{rank}.npz"), alone) < 1e-9 for rank in range(2))


def fit_as_bound_by_open_mpi(fit, rank):
    machine.enter_mock_cgroups(pytest.MonkeyPatch(), Path("absent"), Path("absent"), 1)
    os.environ.pop("NUMBA_NUM_THREADS", None)
    os.environ["OMPI_COMM_WORLD_SIZE"] = "2"
    warnings.simplefilter("always")
    for cores, threads in (({0, 1}, None), (range(8), 1), (range(8), None)):
        os.sched_getaffinity = lambda process, cores=cores: set(cores) if process else {rank}
        net = network()
        net.threads = threads
        fit(net, *examples(), epochs=1)


@under_mpiexec
def test_a_binding_that_leaves_cores_idle_gets_one_warning(tmp_path):
    [warning] = (line for line in succeed(2, fit_as_bound_by_open_mpi, tmp_path).stderr.splitlines() if "idle" in line)
    assert warning.startswith(__file__)
    assert "leaves 6 of this machine's CPUs idle. Pass --bind-to none" in warning


@pytest.mark.skipif(sys.platform != "linux", reason="needs cgroups")
@pytest.mark.parametrize(
    ("bound", "quotas", "limits", "share"),
    [
        (False, {}, {}, 4),
        (True, {}, {}, 8),
        (False, {}, {"numba": 3}, 3),
        (False, {}, {"openmp": 3}, 3),
        (False, {}, {"numba": 6}, 4),
        (True, {"job": 6}, {}, 3),
        (False, {"job/0": 3, "job/1": 3}, {}, 3),
        (False, {"job": 1}, {}, 1),
    ],
)
def test_two_ranks_divide_only_what_they_share(monkeypatch, tmp_path, bound, quotas, limits, share):
    machine.enter_mock_cgroups(monkeypatch, tmp_path, tmp_path / "membership", 8)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", limits.get("numba", 8))
    monkeypatch.setenv("OMP_THREAD_LIMIT", str(limits.get("openmp", "")))
    for group, cores in quotas.items():
        (tmp_path / group).mkdir(parents=True)
        (tmp_path / group / "cpu.max").write_text(f"{cores}000 1000")
    claims = []
    for rank in range(2):
        (tmp_path / "membership").write_text(f"0::/job/{rank}")
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, first=8 * rank * bound: set(range(first, first + 8)))
        claims.append(_engine.own_claim())
    assert _engine.share_of_threads(claims[-1], claims) == share


if __name__ == "__main__":
    from mpi4py import MPI

    from fastnet import mpi

    globals()[sys.argv[1]](mpi.fit, MPI.COMM_WORLD.rank)
