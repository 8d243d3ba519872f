"""The calls that leave a network as it is."""

from functools import cache, partial

import numpy as np
import torch

from bench.calls.by_hand import InNumpy, in_torch
from bench.calls.case import Case, Race, Races
from fastnet import Ensemble

MEMBERS = 5


def _same_call(name: str, case: Case, *arguments: np.ndarray) -> Race:
    net = case.network()
    ours, theirs = (partial(getattr(each, name), case.X, *arguments) for each in (net, InNumpy(net)))
    return Race(ours, {"NumPy": theirs})


def predict(case: Case) -> Race:
    race, module, X = _same_call("predict", case), in_torch(case.network()), torch.from_numpy(case.X)
    module.requires_grad_(False)
    race.peers["PyTorch"] = lambda: module(X).softmax(1) if case.classifies else module(X)
    return race


def logits(case: Case) -> Race:
    net, X = case.network(), case.X
    plain = InNumpy(net)
    return Race(partial(net.logits, X), {"NumPy": lambda: plain.layers(X)[-1]})


def evaluate(case: Case) -> Race:
    net, X, labels = case.network(), case.X, case.labels
    plain = InNumpy(net)
    return Race(partial(net.evaluate, (X, labels)), {"NumPy": lambda: np.count_nonzero(plain.classify(X) == labels)})


def score(case: Case) -> Race | None:
    net, X, y = case.network(), case.X, case.y
    plain = InNumpy(net)

    def accuracy() -> float:
        return np.count_nonzero(plain.classify(X) == y) / len(y)

    def r_squared() -> float:
        return 1 - (((plain.predict(X) - y) ** 2).mean(axis=0) / y.var(axis=0)).mean()

    if case.rows == 1 and not case.classifies:  # which has no R²
        return None
    return Race(partial(net.score, X, y), {"NumPy": accuracy if case.classifies else r_squared})


@cache
def _compiled(case: Case, jacobian: bool):
    return case.network().compile(jacobian)


def compiled(case: Case) -> Race | None:
    if case.rows > 1:
        return None
    return Race(partial(_compiled(case, False), case.X[0]), _same_call("predict", case).peers)


def jacobian_by_loop(case: Case) -> Race:
    of_row, X = _compiled(Case(case.sizes, case.output, 1, case.folder), True), case.X

    def loop() -> np.ndarray:
        slopes = np.empty((len(X), case.sizes[-1], case.sizes[0]), np.float32)
        for row, x in enumerate(X):
            slopes[row] = of_row(x)[1]
        return slopes

    return Race(partial(case.network().jacobian, X), {"a loop on `compile`": loop})


def ensemble(case: Case) -> Race:
    nets, X = [case.network(seed) for seed in range(MEMBERS)], case.X
    stacked, apart = InNumpy(*nets), list(map(InNumpy, nets))
    peers = {
        "NumPy, stacked": lambda: stacked.predict(X).mean(axis=0),
        "NumPy": lambda: sum(each.predict(X) for each in apart) / MEMBERS,
    }
    return Race(partial(Ensemble(nets, threads=1).predict, X), peers)


RACES: Races = {
    "`predict`": predict,
    "`logits`": logits,
    "`feedforward`": partial(_same_call, "feedforward"),
    "`classify`": partial(_same_call, "classify"),
    "`evaluate`": evaluate,
    "`score`": score,
    "`loss`": lambda case: _same_call("loss", case, case.y),
    "`backprop`": lambda case: _same_call("backprop", case, case.Y),
    "`compile`'s function": compiled,
    "`jacobian`": partial(_same_call, "jacobian"),
    "`jacobian`, again": jacobian_by_loop,
    "`Ensemble.predict`": ensemble,
}
