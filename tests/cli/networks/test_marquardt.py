"""`--optimizer lm`."""

import numpy as np
import pytest

from fastnet import Network, optim
from tests.cli.networks.small_data import SMALL, X, write_data

pytest.importorskip("threadpoolctl")
LM = f"{SMALL} --optimizer lm"


def test_it_trains_a_regression_on_all_the_rows(run):
    write_data(y=X @ np.arange(16))
    output = run(f"{LM} --task regression --sizes 16 1 --epochs 99 --weight-decay 1e-12 --save net.npz")
    net = Network.load("net.npz")
    assert net.optimizer == optim.LevenbergMarquardt(1e-12)
    np.testing.assert_allclose(net.predict(X)[:, 0], X @ np.arange(16), rtol=0, atol=1e-7)
    assert f"loss {net.history.loss[-1]:.4g}," in output


@pytest.mark.parametrize(
    "flag", ["--eta 0.1", "--batch-size 10", "--schedule cosine", "--dropout 0.1", "--augment", "--momentum 0.5"]
)
def test_flags_for_steps_on_batches_are_refused(refuse, flag):
    assert f"{flag.split()[0]} needs" in refuse(f"{LM} {flag}", 2)


def test_another_cost_is_refused(refuse):
    assert "needs the quadratic cost" in refuse(f"{LM} --cost huber")
