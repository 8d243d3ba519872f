"""Making, copying, saving and loading a network. These calls take no rows, so they run in the cases of one row."""

import copy
import pickle
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from skl2onnx import to_onnx
from sklearn.neural_network import MLPRegressor

from bench.calls.by_hand import in_torch, torch_layers
from bench.calls.case import Case, Race, Races
from fastnet import Network, onnx


def construct(case: Case) -> Race:
    return Race(case.network, {"PyTorch": partial(torch_layers, case.sizes)}, agree=False)


def first_layer(case: Case) -> Race:
    net = case.network()
    module = in_torch(net)
    return Race(lambda: net[:1], {"PyTorch": lambda: copy.deepcopy(module[:2])}, agree=False)


def repickle(case: Case) -> Race:
    net = case.network()
    module = in_torch(net)
    ours, theirs = (partial(lambda model: pickle.loads(pickle.dumps(model)), each) for each in (net, module))
    return Race(ours, {"PyTorch": theirs}, agree=False)


def save(case: Case) -> Race:
    net = case.network()
    peers = {
        "NumPy": partial(np.savez, case.folder / "arrays.npz", *net.weights, *net.biases),
        "PyTorch": partial(torch.save, in_torch(net).state_dict(), case.folder / "state.pt"),
    }
    return Race(partial(net.save, case.folder / "net.npz"), peers, agree=False)


def load(case: Case) -> Race:
    saving = save(case)
    for call in (saving.ours, *saving.peers.values()):
        call()

    def in_numpy() -> list[np.ndarray]:
        with np.load(case.folder / "arrays.npz") as arrays:
            return list(arrays.values())

    peers = {"NumPy": in_numpy, "PyTorch": partial(torch.load, case.folder / "state.pt")}
    return Race(partial(Network.load, case.folder / "net.npz"), peers, agree=False)


def export(case: Case) -> Race:
    net, model = case.network(), MLPRegressor()
    model.coefs_, model.intercepts_, model.out_activation_ = net.weights, net.biases, "identity"
    model.n_layers_, model.n_outputs_, path = len(case.sizes), case.sizes[-1], case.folder / "peer.onnx"
    peers = {"skl2onnx": lambda: path.write_bytes(to_onnx(model, case.X).SerializeToString())}
    return Race(partial(onnx.export, net, case.folder / "net.onnx"), peers, agree=False)


def _without_rows(race: Callable[[Case], Race], case: Case) -> Race | None:
    return race(case) if case.rows == 1 else None


_CALLS = {
    "`Network(…)`": construct,
    "`net[:1]`": first_layer,
    "Pickling and back": repickle,
    "`save`": save,
    "`load`": load,
    "`onnx.export`": export,
}
RACES: Races = {name: partial(_without_rows, race) for name, race in _CALLS.items()}
