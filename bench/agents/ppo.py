"""Proximal policy optimization on CartPole: `python -m bench.agents.ppo`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import gymnasium
import numpy as np

from bench.agents import cartpole
from fastnet import Network, optim

MOST_ROUNDS, ROUND_STEPS, EPOCHS, BATCH = 100, 2048, 10, 64
DISCOUNT, LAMBDA, CLIP = 0.99, 0.95, 0.2


class Rollout(NamedTuple):
    """Each field has a row for each step."""

    states: np.ndarray
    actions: np.ndarray
    chances: np.ndarray  # that the policy gave those actions
    rewards: np.ndarray
    next_states: np.ndarray
    falls: np.ndarray
    ends: np.ndarray  # of episodes, by a fall or at the time limit


def rollouts(policy: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator) -> Iterator[Rollout]:
    env = gymnasium.make(cartpole.TASK)
    state, _ = env.reset(seed=int(rng.integers(2**31)))
    while True:
        steps = []
        for _ in range(ROUND_STEPS):
            chances = policy(state)
            action = int(rng.random() < chances[1])
            next_state, reward, has_fallen, is_cut_short, _ = env.step(action)
            is_over = has_fallen or is_cut_short
            steps.append((state, action, chances[action], reward, next_state, has_fallen, is_over))
            state = env.reset()[0] if is_over else next_state
        yield Rollout(*map(np.array, zip(*steps, strict=True)))


def advantages_of(rollout: Rollout, values: np.ndarray, next_values: np.ndarray) -> np.ndarray:
    """Generalized advantage estimation: discounted sums of the critic's errors, within each episode."""
    advantages = rollout.rewards + DISCOUNT * ~rollout.falls * next_values - values
    for step in reversed(range(len(advantages) - 1)):
        if not rollout.ends[step]:
            advantages[step] += DISCOUNT * LAMBDA * advantages[step + 1]
    return advantages


def clipped_slopes(chances: np.ndarray, actions: np.ndarray, old: np.ndarray, advantages: np.ndarray) -> np.ndarray:
    """The slopes in `chances` of −mean(min(ratio · advantage, clip(ratio) · advantage)), for ratio = chance / old."""
    taken = np.arange(len(actions)), actions
    is_clipped = np.sign(advantages) * (chances[taken] / old - 1) > CLIP
    slopes = np.zeros_like(chances)
    slopes[taken] = np.where(is_clipped, 0, -advantages / old / len(actions))
    return slopes


def train(seed: int) -> tuple[Network, int]:
    """Returns the policy's network, and how many steps of the environment it took."""
    rng = np.random.default_rng(seed)
    policy = Network([4, 64, 64, 2], rng, activation="tanh", output="softmax", init="orthogonal", dtype=np.float32)
    value = Network([4, 64, 64, 1], rng, activation="tanh", output="identity", init="orthogonal", dtype=np.float32)
    policy.weights[-1] *= 0.01  # so that both actions start out as likely
    actor, critic = policy.trainer(optim.Adam(3e-4), clip_norm=0.5), value.trainer(optim.Adam(1e-3), clip_norm=0.5)

    for rounds, rollout in enumerate(rollouts(actor.predict, rng), 1):
        states, actions, old_chances = rollout.states, rollout.actions, rollout.chances
        values = critic.predict(states)[:, 0]
        advantages = advantages_of(rollout, values, critic.predict(rollout.next_states)[:, 0])
        returns = values + advantages
        advantages = (advantages - advantages.mean()) / advantages.std()
        for _ in range(EPOCHS):
            for batch in rng.permutation(ROUND_STEPS).reshape(-1, BATCH):
                chances = actor.forward(states[batch])
                actor.backward(clipped_slopes(chances, actions[batch], old_chances[batch], advantages[batch]))
                actor.update()
                critic.step(states[batch], returns[batch])
        if rounds == MOST_ROUNDS or cartpole.balances(policy, rng):
            break
    return policy, rounds * ROUND_STEPS


if __name__ == "__main__":
    cartpole.main(train, __doc__)
