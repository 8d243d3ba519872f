"""The soft actor-critic example, and its race."""

from importlib.util import find_spec

import numpy as np
import pytest

pytest.importorskip("gymnasium")

from bench.__main__ import main
from bench.agents import sac, sac_compiled
from bench.experiments import sac as race
from bench.harness.isolation import run_isolated
from fastnet import Network, optim


def test_the_actor_steps_down_the_slope_of_its_loss():
    rng, alpha = np.random.default_rng(0), 0.3
    states, noise = rng.normal(size=(20, 3)), 0.1 * rng.normal(size=20)
    actor = Network([3, 2], 0, output="identity")
    actor.weights = [np.array([[0.2, 2.0], [-0.1, 0.5], [0.3, -0.5]])]
    critics = [Network([4, 8, 1], seed, activation="tanh", output="identity") for seed in (1, 2)]
    before = actor.weights[0].copy()
    assert 0 < (actor.predict(states)[:, 1] > sac.MAX_LOG_STD).sum() < len(states)

    def loss(weights):
        actions, log_densities, _ = sac.sample(states @ weights + actor.biases[0].ravel(), noise)
        values = np.hstack([critic.predict(np.column_stack((states, actions))) for critic in critics])
        assert set(values.argmin(axis=1)) == {0, 1}
        return np.mean(alpha * log_densities - values.min(axis=1))

    slopes = [(loss(before + nudge) - loss(before - nudge)) / 2e-6 for nudge in 1e-6 * np.eye(6).reshape(6, 3, 2)]
    agent = sac.Agent(actor.trainer(optim.SGD(1.0)), tuple(each.trainer() for each in critics), None, None, None)
    sac.update_actor(agent, states, alpha, noise)
    np.testing.assert_allclose((before - actor.weights[0]).ravel(), slopes, atol=1e-5)


def test_the_density_of_an_action_integrates_to_one():
    noise = np.linspace(-6, 6, 10_001)
    actions, log_densities, _ = sac.sample(np.tile([0.4, -0.7], (len(noise), 1)), noise)
    assert np.exp(log_densities) @ np.gradient(actions) == pytest.approx(1, abs=1e-4)


@pytest.mark.slow
def test_the_compiled_pendulum_is_gymnasiums():
    ours, theirs = sac_compiled.Pendulum(), sac.new_environment()
    ours.reset(0), theirs.reset()
    theirs.unwrapped.state = np.array([ours.angle, ours.speed])
    for torque in np.random.default_rng(0).uniform(-3, 3, (20, 1)).repeat(10, axis=0):
        np.testing.assert_allclose(np.hstack(ours.step(torque)[:4]), np.hstack(theirs.step(torque)[:4]), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("side", [race.NUMPY, race.COMPILED], ids=lambda side: side.entrant)
def test_both_loops_solve_the_task(side):
    assert race.measure(side, 1, 0).score > -170  # leaving the pendulum alone scores about -1,200


@pytest.mark.slow
@pytest.mark.parametrize(
    "side", [side for side in race.SIDES if side.module != "fastnet"], ids=lambda side: side.entrant
)
def test_each_peer_runs(side):
    if not find_spec(side.module):
        pytest.skip(f"{side.label} is not installed")
    result = run_isolated(race.measure, side, 1, 0, True, threads=1)
    assert 0 < result.environment_step < result.step


def test_each_peer_is_set_against_the_loop_of_its_kind():
    steps = dict(zip(race.SIDES, [2000e-6, 600e-6, 200e-6, 150e-6, 100e-6], strict=True))
    entries = dict.fromkeys(steps, race.Entry(None, 1, 3.0))
    text = race.table(entries, {side: [race.Run(0.0, step, 10e-6, -150.0)] for side, step in steps.items()})
    rows = [[cell.strip() for cell in line.split("|")[5:7]] for line in text.splitlines()[2:]]
    assert rows == [["10.00×", "0.50%"], ["3.00×", "1.67%"], ["–", "5.00%"], ["1.50×", "6.67%"], ["–", "10.00%"]]


def test_a_race_without_its_peers_is_not_published(monkeypatch, capsys):
    monkeypatch.setattr(race, "find_spec", lambda module: module != "sbx")
    with pytest.raises(SystemExit):
        main(["sac", "--publish"])
    assert "bench-rl" in capsys.readouterr().err
