"""One run of L-BFGS under scikit-learn's rules for the penalty and stopping."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import optim
from .._fit.lbfgs import Lbfgs
from .._fit.loop import Fit
from .._fit.options import Options
from ._problems import DIVERGED, DivergenceError, warn_as_sklearn
from ._rows import Rows


def fit_lbfgs(model: Any, rows: Rows) -> None:
    net, decay = model.network_, model.alpha / rows.total_weight
    start, optimizer = net.weights, optim.LBFGS(weight_decay=decay)
    options = Options(model.max_iter, optimizer=optimizer, sample_weight=rows.weights, progress=False, scale=False)
    solver = Lbfgs(optimizer.history, {"maxfun": model.max_fun, "gtol": model.tol})
    try:
        Fit(net._model, net, rows.X, rows.targets, options).run(solver)
    except FloatingPointError as error:
        raise DivergenceError(f"L-BFGS diverged: the loss overflowed. {DIVERGED}") from error
    finally:
        if net.weights is not start:  # Ctrl-C keeps them
            model._lbfgs_runs = getattr(model, "_lbfgs_runs", 0) + 1

    result = solver.result
    penalty = 0.5 * decay * math.fsum(np.einsum("ij,ij->", W, W, dtype=np.float64) for W in net.weights)
    model.n_iter_, model.loss_ = result.nit, model._loss_report(rows)(result.fun - penalty) + penalty
    if model.verbose:
        print(f"Iteration {model.n_iter_}, loss = {model.loss_:.8f}\nStopping: {result.message}")
    if result.status:
        warn_as_sklearn(
            f"lbfgs failed to converge after {result.nit} iteration(s) (status={result.status}):\n{result.message}\n"
            f"Scale the data, or raise max_iter={model.max_iter} or max_fun={model.max_fun} if it reached one.",
            ConvergenceWarning,
        )
