"""The loop of `sac`, with its environment, in `@njit`: `python -m bench.agents.sac_compiled`."""

import numba
import numpy as np
from numba.experimental import jitclass

from bench.agents import sac

GRAVITY, MAX_SPEED, SECONDS_PER_STEP, EPISODE_STEPS = 10.0, 8.0, 0.05, 200


@jitclass
class Pendulum:
    """Gymnasium's Pendulum-v1, a rod of unit mass and length, with its `reset` and `step`. Upright is angle 0."""

    angle: float
    speed: float
    steps: int

    def __init__(self) -> None:
        self.angle, self.speed, self.steps = 0.0, 0.0, 0

    def reset(self, seed: int | None = None) -> tuple[np.ndarray, None]:
        if seed is not None:
            np.random.seed(seed)
        self.angle, self.speed, self.steps = np.random.uniform(-np.pi, np.pi), np.random.uniform(-1, 1), 0
        return self.state(), None

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, None]:
        torque = min(max(action[0], -sac.MAX_TORQUE), sac.MAX_TORQUE)
        from_upright = (self.angle + np.pi) % (2 * np.pi) - np.pi
        cost = from_upright**2 + 0.1 * self.speed**2 + 0.001 * torque**2
        acceleration = 1.5 * GRAVITY * np.sin(self.angle) + 3 * torque
        self.speed = min(max(self.speed + acceleration * SECONDS_PER_STEP, -MAX_SPEED), MAX_SPEED)
        self.angle += self.speed * SECONDS_PER_STEP
        self.steps += 1
        return self.state(), -cost, False, self.steps == EPISODE_STEPS, None

    def state(self) -> np.ndarray:
        return np.array([np.cos(self.angle), np.sin(self.angle), self.speed], np.float32)


train = numba.njit(sac.train)

if __name__ == "__main__":
    sac.main(train, Pendulum())
