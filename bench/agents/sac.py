"""Soft actor-critic on Gymnasium's Pendulum, in NumPy: `python -m bench.agents.sac`.

`register_jitable` leaves a function as it is in Python, and lets `@njit` code call it. `sac_compiled` does so.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import gymnasium
import numpy as np
from numba.extending import register_jitable

from fastnet import Network, Trainer, optim

STEPS, BATCH_SIZE, HIDDEN = 10_000, 100, (64, 64)
RANDOM_STEPS = 100  # taken before learning starts
LEARNING_RATE, DISCOUNT, TAU, TARGET_ENTROPY = 1e-3, 0.99, 0.005, -1.0
MIN_LOG_STD, MAX_LOG_STD = -20.0, 2.0
LOG_SQRT_2PI = 0.5 * float(np.log(2 * np.pi))
MAX_TORQUE = 2.0  # the agent's actions lie between -1 and 1


class Agent(NamedTuple):
    actor: Trainer  # state → the mean and the log standard deviation of the action before its tanh
    critics: tuple[Trainer, Trainer]  # state and action → value
    targets: tuple[Trainer, Trainer]  # slow copies of the critics
    temperature: Trainer  # one bias, which is log α, the weight of the entropy
    replay: np.ndarray  # a row for each step: state (3), action, reward, discount, next state (3)


def new_agent(seed: int, steps: int = STEPS, threads: int | None = None) -> Agent:
    def network(sizes: list[int], number: int) -> Network:
        return Network(sizes, 3 * seed + number, activation="relu", output="identity", dtype="float32", threads=threads)

    def trainer(net: Network) -> Trainer:
        return net.trainer(optim.Adam(LEARNING_RATE))

    def twin_critics() -> tuple[Trainer, Trainer]:
        return trainer(network([4, *HIDDEN, 1], 1)), trainer(network([4, *HIDDEN, 1], 2))

    actor, temperature = network([3, *HIDDEN, 2], 0), network([1, 1], 0)
    return Agent(trainer(actor), twin_critics(), twin_critics(), trainer(temperature), np.zeros((steps, 9), np.float32))


@register_jitable
def sample(outputs: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the actions `tanh(mean + offset)` for the actor's outputs, their log densities, and the offsets."""
    means, log_stds = outputs[:, 0], np.minimum(np.maximum(outputs[:, 1], MIN_LOG_STD), MAX_LOG_STD)
    offsets = np.exp(log_stds) * noise
    actions = np.tanh(means + offsets)
    log_densities = -0.5 * noise * noise - log_stds - LOG_SQRT_2PI - np.log(1.000001 - actions * actions)
    return actions, log_densities, offsets


@register_jitable
def update_critics(agent: Agent, batch: np.ndarray, alpha: float, noise: np.ndarray) -> None:
    """Regress each critic on the reward plus the next state's soft value, and move its target after it."""
    rewards, discounts, next_states = batch[:, 4], batch[:, 5], batch[:, 6:]
    actions, log_densities, _ = sample(agent.actor.predict(next_states), noise)
    inputs = np.column_stack((next_states, actions))
    values = np.minimum(agent.targets[0].predict(inputs), agent.targets[1].predict(inputs))[:, 0]
    returns = rewards + discounts * (values - alpha * log_densities)
    for i in range(2):
        agent.critics[i].step(batch[:, :4], returns)
        agent.targets[i].follow(agent.critics[i], TAU)


@register_jitable
def update_actor(agent: Agent, states: np.ndarray, alpha: float, noise: np.ndarray) -> float:
    """Step down the mean of `alpha * log density - the lower critic's value`. Returns the policy's entropy."""
    outputs = agent.actor.forward(states)
    actions, log_densities, offsets = sample(outputs, noise)

    inputs, (first, second) = np.column_stack((states, actions)), agent.critics
    first_is_lower = (first.forward(inputs) < second.forward(inputs)).astype(np.float32)
    value_slopes = first.input_gradient(first_is_lower)[:, 3] + second.input_gradient(1 - first_is_lower)[:, 3]

    # The chain rule, back through `sample`. The slope of -log(1 - tanh² u) is 2 tanh u.
    mean_slopes = 2 * alpha * actions - value_slopes * (1 - actions * actions)
    is_unclipped = (outputs[:, 1] > MIN_LOG_STD) & (outputs[:, 1] < MAX_LOG_STD)
    log_std_slopes = (mean_slopes * offsets - alpha) * is_unclipped
    agent.actor.backward(np.column_stack((mean_slopes, log_std_slopes)) / len(states))
    agent.actor.update()
    return -log_densities.sum() / len(states)


@register_jitable
def update(agent: Agent, batch: np.ndarray, rng: np.random.Generator) -> None:
    alpha = np.exp(agent.temperature.forward(np.zeros(1))[0])
    noise = rng.standard_normal((2, len(batch)), np.float32)
    update_critics(agent, batch, alpha, noise[0])
    entropy = update_actor(agent, batch[:, :3], alpha, noise[1])
    agent.temperature.backward(np.array([entropy - TARGET_ENTROPY]))
    agent.temperature.update()


@register_jitable
def explore(actor: Trainer, state: np.ndarray, rng: np.random.Generator) -> float:
    mean, log_std = actor.predict(state)
    return np.tanh(mean + np.exp(min(max(log_std, MIN_LOG_STD), MAX_LOG_STD)) * rng.standard_normal())


def train(agent: Agent, environment: gymnasium.Env, rng: np.random.Generator, start: int, stop: int) -> None:
    """Take the steps from `start` to `stop`, from a new episode, with one update after each."""
    state, _ = environment.reset(seed=int(rng.integers(0, 2**31)))
    for step in range(start, stop):
        action = rng.uniform(-1, 1) if step < RANDOM_STEPS else explore(agent.actor, state, rng)
        next_state, reward, terminated, truncated, _ = environment.step(np.array([MAX_TORQUE * action]))
        row = agent.replay[step]
        row[:3], row[3], row[4], row[5], row[6:] = state, action, reward, 0.0 if terminated else DISCOUNT, next_state
        state = environment.reset()[0] if terminated or truncated else next_state
        if step >= RANDOM_STEPS:
            update(agent, agent.replay[rng.integers(0, step + 1, BATCH_SIZE)], rng)


def best_torque(agent: Agent, state: np.ndarray) -> np.ndarray:
    return MAX_TORQUE * np.tanh(agent.actor.predict(state)[:1])


def new_environment() -> gymnasium.Env:
    return gymnasium.make("Pendulum-v1")


def mean_return(policy: Callable[[np.ndarray], np.ndarray], episodes: int = 100) -> float:
    """Score a function from state to torque on Gymnasium's Pendulum, always from the same starts."""
    environment, total = new_environment(), 0.0
    for episode in range(episodes):
        (state, _), is_over = environment.reset(seed=episode), False
        while not is_over:
            state, reward, terminated, truncated, _ = environment.step(policy(state))
            total, is_over = total + float(reward), terminated or truncated
    return total / episodes


def main(loop: Callable[..., None], environment: object) -> None:
    agent, rng = new_agent(seed=0), np.random.default_rng(0)
    for start in range(0, STEPS, 2000):
        began = time.perf_counter()
        loop(agent, environment, rng, start, start + 2000)
        seconds = time.perf_counter() - began
        score = mean_return(lambda state: best_torque(agent, state))
        print(f"steps {start:,} to {start + 2000:,} took {seconds:.2f} s; mean return {score:.0f}")


if __name__ == "__main__":
    main(train, new_environment())
