"""Double deep Q-learning on CartPole: `python -m bench.agents.dqn`."""

import gymnasium
import numpy as np

from bench.agents import cartpole
from fastnet import Network, optim

MOST_STEPS, WARM_UP, EXPLORING_STEPS, STEPS_PER_CHECK = 200_000, 1_000, 10_000, 1_000
BATCH, DISCOUNT, TAU, LEAST_EPSILON = 64, 0.99, 0.01, 0.05


def q_network(rng: np.random.Generator) -> Network:
    return Network([4, 64, 64, 2], rng, activation="relu", output="identity", layer_norm=True, dtype=np.float32)


def train(seed: int) -> tuple[Network, int]:
    """Returns the network of action values, and how many steps of the environment it took."""
    rng, env = np.random.default_rng(seed), gymnasium.make(cartpole.TASK)
    net = q_network(rng)
    online, target = net.trainer(optim.Adam(1e-3), clip_norm=10.0), q_network(rng).trainer()
    target.follow(online)

    # The replay buffer
    states, next_states = np.empty((2, MOST_STEPS, 4), np.float32)
    actions, rewards, falls = np.empty(MOST_STEPS, int), np.empty(MOST_STEPS), np.empty(MOST_STEPS, bool)

    def learn(batch: np.ndarray) -> None:
        rows, following = np.arange(BATCH), next_states[batch]
        best = online.predict(following).argmax(axis=1)  # one network chooses, and the other values the choice
        returns = rewards[batch] + DISCOUNT * ~falls[batch] * target.predict(following)[rows, best]

        values, taken = online.forward(states[batch]), (rows, actions[batch])
        slopes = np.zeros_like(values)
        slopes[taken] = (values[taken] - returns) / BATCH  # of half the mean squared error
        online.backward(slopes)
        online.update()
        target.follow(online, TAU)

    state, _ = env.reset(seed=seed)
    for step in range(MOST_STEPS):
        epsilon = max(LEAST_EPSILON, 1 - step / EXPLORING_STEPS)
        states[step] = state
        actions[step] = rng.integers(2) if rng.random() < epsilon else online.predict(state).argmax()
        next_states[step], rewards[step], falls[step], is_cut_short, _ = env.step(actions[step])
        state = env.reset()[0] if falls[step] or is_cut_short else next_states[step]
        if step >= WARM_UP:
            learn(rng.integers(step + 1, size=BATCH))
        if (step + 1) % STEPS_PER_CHECK == 0 and cartpole.balances(net, rng):
            break
    return net, step + 1


if __name__ == "__main__":
    cartpole.main(train, __doc__)
