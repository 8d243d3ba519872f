"""What the CartPole agents share: the task, its test, and the command line."""

import argparse
import time
from collections.abc import Callable

import gymnasium
import numpy as np

from fastnet import Network

TASK = "CartPole-v1"
SOLVED = 475  # Gymnasium's threshold for the mean return of 100 episodes, out of 500


def mean_return(net: Network, episodes: int, seed: int) -> float:
    """Of the policy that takes the action with the largest output."""
    env, total = gymnasium.make(TASK), 0.0
    for episode in range(episodes):
        state, _ = env.reset(seed=seed + episode)
        is_over = False
        while not is_over:
            state, reward, has_fallen, is_cut_short, _ = env.step(net.predict(state).argmax())
            total += float(reward)
            is_over = has_fallen or is_cut_short
    return total / episodes


def balances(net: Network, rng: np.random.Generator) -> bool:
    """Whether it lasts to the end of 20 episodes in a row, which is when the agents stop training."""
    return all(mean_return(net, 1, int(seed)) == 500 for seed in rng.integers(2**31, size=20))


def main(train: Callable[[int], tuple[Network, int]], description: str | None) -> None:
    """Train from the command line's seed, and test on fresh episodes. Exits with an error unless the task is solved."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seed", type=int, default=0)
    seed, start = parser.parse_args().seed, time.perf_counter()
    net, steps = train(seed)
    print(f"Trained for {steps:,} steps in {time.perf_counter() - start:.1f} s.")
    score = mean_return(net, 100, seed=2**31)
    print(f"The mean return of 100 new episodes is {score:.1f}. {TASK} is solved at {SOLVED}.")
    raise SystemExit(score < SOLVED)
