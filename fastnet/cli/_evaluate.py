"""`fastnet evaluate`."""

from argparse import Namespace

from .. import Ensemble, Network
from ..functions import Quantile
from . import _data, _paths, _saved, _scores


def evaluate(options: Namespace) -> None:
    model = _saved.load(options.network, options.threads)
    if not isinstance(model, Network | Ensemble):
        from ._table.evaluate import evaluate as evaluate_table

        return evaluate_table(model, options)
    if _paths.is_table(options.data):
        raise ValueError(
            f"{options.network} was not trained with --target, so it is scored on an .npz file, not a table"
        )
    _data.refuse_table_flags(options)
    net = _saved.first_network(model)
    data = _data.for_testing(options.data, net)
    data.require_match(f"the layer sizes in {options.network}", net.sizes, isinstance(net.cost, Quantile))
    print(data.describe())
    print(
        f"Ensemble of {len(model.networks)}, the first {net!r}" if isinstance(model, Ensemble) else f"Network: {net!r}"
    )
    X, y = data.splits["test"]
    if data.is_regression and isinstance(net.cost, Quantile):
        if model is net:
            print(f"Score: quantile loss {net.loss(X, y):.5g}")
        for level, share in zip(net.cost.levels, (model.predict(X) >= y).mean(axis=0), strict=True):
            print(f"Level {level:g}: {share:.1%} of the targets are at or below its output")
    elif data.is_regression:
        print(_scores.of_regression(model.predict(X), y))
    else:
        right = (model.classify(X) == y).sum()
        loss = f", loss {net.loss(X, y):.4f}" if model is net else ""
        print(f"Right: {right} / {len(X)} ({right / len(X):.2%}){loss}")
