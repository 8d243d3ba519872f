"""The loss does not depend on how its rows are held."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from fastnet import Network

FORMS = {
    "Fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "integers": lambda X: X.astype(np.int16),
    "sparse": csr_matrix,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rows", [1, 3, 40, 4000])
def test_every_form_gives_the_same_bits(form, dtype, rows):
    rng = np.random.default_rng(0)
    X, Y = rng.integers(-3, 4, (rows, 37)).astype(float), rng.random((rows, 3))
    for seed in range(5):
        net = Network([37, 21, 3], seed, activation="tanh", output="identity", dtype=dtype)
        assert net.loss(form(X), Y) == net.loss(X, Y)
