"""Each library's soft actor-critic, with the settings of `sac`. A library is imported only when it is asked for."""

import ctypes
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np

from bench.agents import sac


class Learner(NamedTuple):
    train: Callable[[int, int], object]  # takes the steps from a start to a stop
    policy: Callable[[np.ndarray], np.ndarray]  # state → the best torque
    swing: Callable[[int], object]  # takes that many steps of its environment, with no agent


def swing(environment: Any, steps: int) -> float:
    total, torque = 0.0, np.ones(1, np.float32)
    environment.reset()
    for _ in range(steps):
        state, reward, _, truncated, _ = environment.step(torque)
        total += reward + state[0]  # so that a compiler keeps the work
        if truncated:
            environment.reset()
    return total


def _fastnet(train: Callable, swing: Callable, environment: Any, seed: int, threads: int) -> Learner:
    agent, rng = sac.new_agent(seed, threads=threads), np.random.default_rng(seed)
    return Learner(
        partial(train, agent, environment, rng), partial(sac.best_torque, agent), partial(swing, environment)
    )


def fastnet_numpy(seed: int, threads: int) -> Learner:
    return _fastnet(sac.train, swing, sac.new_environment(), seed, threads)


def fastnet_compiled(seed: int, threads: int) -> Learner:
    from bench.agents import sac_compiled

    return _fastnet(sac_compiled.train, numba.njit(swing), sac_compiled.Pendulum(), seed, threads)


def _baselines(algorithm: type, seed: int) -> Learner:
    model = algorithm(
        "MlpPolicy",
        sac.new_environment(),
        learning_rate=sac.LEARNING_RATE,
        buffer_size=sac.STEPS,
        learning_starts=sac.RANDOM_STEPS,
        batch_size=sac.BATCH_SIZE,
        tau=sac.TAU,
        gamma=sac.DISCOUNT,
        train_freq=1,
        gradient_steps=1,
        target_entropy=sac.TARGET_ENTROPY,
        policy_kwargs={"net_arch": list(sac.HIDDEN)},
        seed=seed,
        device="cpu",
    )
    return Learner(
        lambda start, stop: model.learn(stop - start, log_interval=None, reset_num_timesteps=False),
        lambda state: model.predict(state, deterministic=True)[0],
        partial(swing, sac.new_environment()),
    )


def stable_baselines3(seed: int, threads: int) -> Learner:
    import torch
    from stable_baselines3 import SAC

    torch.set_num_threads(threads)
    return _baselines(SAC, seed)


def sbx(seed: int, threads: int) -> Learner:
    from sbx import SAC

    return _baselines(SAC, seed)


def rltools(seed: int, threads: int) -> Learner:
    """On its own Pendulum in C++, and linked to SciPy's OpenBLAS, since the system's BLAS may be slow or missing."""
    import scipy_openblas32 as openblas
    from rltools import SAC

    folder = openblas.get_lib_dir()
    os.environ["RL_TOOLS_COMPILER"] = (
        "c++ -DRL_TOOLS_BACKEND_ENABLE_OPENBLAS -DRL_TOOLS_DISABLE_UNALIGNED_MEMORY_ALLOCATIONS "
        f"-Dcblas_sgemm=scipy_cblas_sgemm -Wl,--no-as-needed,-rpath,{folder} -L{folder} -l{openblas.get_library()}"
    )
    module = SAC(
        {"path": str(Path(__file__).with_name("sac_rltools")), "action_dim": 1, "observation_dim": 3},
        enable_evaluation=False,
        enable_blas=False,  # the search for the system's
        STEP_LIMIT=sac.STEPS,
        N_WARMUP_STEPS=sac.RANDOM_STEPS,
        ACTOR_BATCH_SIZE=sac.BATCH_SIZE,
        CRITIC_BATCH_SIZE=sac.BATCH_SIZE,
        ACTOR_HIDDEN_DIM=sac.HIDDEN[0],
        CRITIC_HIDDEN_DIM=sac.HIDDEN[0],
        GAMMA=sac.DISCOUNT,
        CRITIC_POLYAK=1 - sac.TAU,
        TARGET_ENTROPY=sac.TARGET_ENTROPY,
        ALPHA=1.0,
        OPTIMIZER_ALPHA=sac.LEARNING_RATE,
    )
    learner = module.State(seed)

    def train(start: int, stop: int) -> None:
        for _ in range(start, stop):
            learner.step()

    return Learner(train, lambda state: sac.MAX_TORQUE * learner.action(state), ctypes.CDLL(module.__file__).swing)
