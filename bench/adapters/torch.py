"""PyTorch, on tensors indexed directly, with the backward pass written out to spare autograd's overhead."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from bench.adapters._common import Layers, repeated, shuffles, start
from bench.harness.contenders import Run
from bench.harness.data import Examples
from bench.harness.workloads import ADAM_RATE, BETA1, BETA2, EPSILON, ETA, Workload

# Saturated sigmoids and Adam make slow denormal numbers. Set at import, so that worker threads inherit it.
torch.set_flush_denormal(True)

Parameters = list[tuple[Tensor, Tensor]]

# Autograd's own fused kernels for Δ ⊙ f′, given the activations.
sigmoid_backward = torch.ops.aten.sigmoid_backward.default
threshold_backward = torch.ops.aten.threshold_backward.default
# The kernel of `torch.optim.Adam(fused=True)`, without the Python around it that dominates a small step.
fused_adam = partial(
    torch._fused_adam_,
    lr=ADAM_RATE,
    beta1=BETA1,
    beta2=BETA2,
    weight_decay=0.0,
    eps=EPSILON,
    amsgrad=False,
    maximize=False,
)


def sgd(workload: Workload, examples: Examples, threads: int) -> Run:
    @torch.inference_mode()
    def run(epochs: int) -> Layers:
        layers, rng = start(workload)
        parameters, rate = _parameters(layers), ETA / workload.batch_size
        for X, Y in batches(workload, examples.X, examples.Y, rng, epochs):
            A, logits = _forward(parameters, X, torch.sigmoid_)
            output = logits.sigmoid_()
            delta = sigmoid_backward(output - Y, output)
            for layer in reversed(range(len(parameters))):
                W, b = parameters[layer]
                earlier = sigmoid_backward(delta.mm(W.t()), A[layer]) if layer else None
                W.addmm_(A[layer].t(), delta, alpha=-rate)
                b.sub_(delta.sum(0), alpha=rate)
                delta = earlier
        return [(W.numpy(), b.numpy()) for W, b in parameters]

    return run


def fit(workload: Workload, examples: Examples, threads: int) -> Run:
    """With a `precision`, this rounds what `torch.autocast` would, but casts all the parameters at once."""
    rounds = workload.precision is not None
    dtype = getattr(torch, workload.precision or workload.dtype)

    @torch.inference_mode()
    def run(epochs: int) -> Layers:
        layers, rng = start(workload)
        # Parameters and gradients are views of one vector each, so that Adam is a single fused kernel.
        vector = torch.cat([p.ravel() for W, b in _parameters(layers) for p in (W.t(), b)])
        gradient, means, squares = (torch.zeros_like(vector) for _ in range(3))
        cast_vector, cast_gradient = vector.to(dtype), gradient.to(dtype)  # the same tensors, unless it rounds
        parameters, gradients = _views(cast_vector, layers), _views(cast_gradient, layers)
        transposed = [(W.t(), nabla_w.t()) for (W, _), (nabla_w, _) in zip(parameters, gradients, strict=True)]
        steps = torch.zeros(())
        for X, Y in batches(workload, examples.X, examples.Y, rng, epochs):
            A, logits = _forward(parameters, X.to(dtype) if rounds else X, torch.relu_)
            delta = logits.softmax(1, Y.dtype).sub_(Y).div_(len(X))
            delta = delta.to(dtype) if rounds else delta
            for layer in reversed(range(len(parameters))):
                W_t, nabla_w_t = transposed[layer]
                torch.mm(delta.t(), A[layer], out=nabla_w_t)
                torch.sum(delta, 0, out=gradients[layer][1])
                if layer:
                    delta = threshold_backward(delta.mm(W_t), A[layer], 0)
            if rounds:
                gradient.copy_(cast_gradient)
            fused_adam([vector], [gradient], [means], [squares], [], [steps.add_(1)])
            if rounds:
                cast_vector.copy_(vector)
        return [(W.numpy(), b.numpy()) for W, b in _views(vector, layers)]

    return run


def predict(workload: Workload, examples: Examples, threads: int) -> Run:
    parameters, X = _parameters(start(workload)[0]), torch.from_numpy(examples.X)
    return torch.inference_mode()(repeated(lambda: _forward(parameters, X, torch.sigmoid_)[1].sigmoid_()))


def _parameters(layers: Layers) -> Parameters:
    return [(torch.tensor(W), torch.tensor(b)) for W, b in layers]


def _views(vector: Tensor, layers: Layers) -> Parameters:
    """The vector holds weights as (outputs, inputs), like `nn.Linear`, which is the quicker layout."""
    pieces = iter(vector.split([p.size for layer in layers for p in layer]))
    return [(next(pieces).view(W.T.shape).t(), next(pieces)) for W, _ in layers]


def _forward(parameters: Parameters, X: Tensor, activation: Callable[[Tensor], Tensor]) -> tuple[list[Tensor], Tensor]:
    """Return each layer's input, and the last layer's logits."""
    A = [X]
    for W, b in parameters[:-1]:
        A.append(activation(torch.addmm(b, A[-1], W)))
    W, b = parameters[-1]
    return A, torch.addmm(b, A[-1], W)


def batches(
    workload: Workload, inputs: np.ndarray, targets: np.ndarray, rng: np.random.Generator, epochs: int
) -> Iterator[tuple[Tensor, Tensor]]:
    X, Y = torch.from_numpy(inputs), torch.from_numpy(targets)
    for order in shuffles(rng, len(X), epochs):
        for rows in torch.from_numpy(order).split(workload.batch_size):
            yield X.index_select(0, rows), Y.index_select(0, rows)
