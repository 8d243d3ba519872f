"""PyTorch as its manual has it for bfloat16: `nn.Linear` under `torch.autocast`, autograd and fused Adam."""

import torch
from torch import nn

from bench.adapters._common import Layers, start
from bench.adapters.torch import batches
from bench.harness.contenders import Run
from bench.harness.data import Examples
from bench.harness.workloads import ADAM_RATE, Workload


def fit(workload: Workload, examples: Examples, threads: int) -> Run:
    def run(epochs: int) -> Layers:
        layers, rng = start(workload)
        linears = [_linear(torch.from_numpy(W), torch.from_numpy(b)) for W, b in layers]
        model = nn.Sequential(*(module for linear in linears for module in (linear, nn.ReLU(inplace=True))))[:-1]
        optimizer = torch.optim.Adam(model.parameters(), ADAM_RATE, fused=True)
        for X, labels in batches(workload, examples.X, examples.labels, rng, epochs):
            with torch.autocast("cpu", torch.bfloat16):
                loss = nn.functional.cross_entropy(model(X), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return [(linear.weight.detach().numpy().T, linear.bias.detach().numpy()) for linear in linears]

    return run


def _linear(W: torch.Tensor, b: torch.Tensor) -> nn.Linear:
    linear = nn.Linear(*W.shape, device="meta")  # which draws no weights of its own
    linear.weight, linear.bias = nn.Parameter(W.t().contiguous()), nn.Parameter(b)
    return linear
