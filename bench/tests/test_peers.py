"""The contenders do the same work: a comparison of different steps would mean nothing."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bench.harness.contenders import AUTOCAST, BATCH, FASTNET, JAX, LOOP, ONNX_RUNTIME, SKLEARN, TORCH
from bench.harness.data import examples_for
from bench.harness.isolation import fresh_process
from bench.harness.workloads import ETA, SEED, Workload
from fastnet.reference import BatchNetwork

EPOCHS = 3
# Both end on a short batch. JAX gathers narrow and wide rows differently.
NARROW = Workload("SGD", (12, 9, 7, 4), 10, EPOCHS, density=1, rows=45)
WIDE = Workload("SGD", (200, 5, 3), 8, EPOCHS, density=0.2, rows=30)

each_width = pytest.mark.parametrize("workload", [NARROW, WIDE], ids=["narrow", "wide"])


def each_of(*contenders):
    return pytest.mark.parametrize("contender", contenders, ids=lambda contender: contender.name)


def second_run(contender, workload):
    run = contender.prepare(workload, examples_for(workload), threads=1)
    run(1)  # the warm-up must leave no trace
    result = run(workload.epochs)
    return np.asarray(result) if workload.task == "predict" else result


@pytest.fixture(scope="module")
def result_of():
    """Run adapters in another process: importing them changes JAX's and the CPU's floating-point settings."""
    with fresh_process(threads=1) as process:

        def result_of(contender, workload):
            if not contender.installed:
                pytest.skip(f"{contender.label} is not installed")
            return process.submit(second_run, contender, workload).result()

        yield result_of


def flat(layers):
    return np.concatenate([parameter.ravel() for layer in layers for parameter in layer])


@each_width
@each_of(LOOP, BATCH, JAX, TORCH, FASTNET)
def test_sgd_is_the_references(result_of, contender, workload):
    X, Y, _ = examples_for(workload)
    reference = BatchNetwork(workload.sizes, SEED)
    reference.SGD((X, Y), EPOCHS, workload.batch_size, ETA)
    expected = flat(zip(reference.weights, reference.biases, strict=True))
    assert_allclose(flat(result_of(contender, workload)), expected, rtol=0, atol=1e-11)


@each_width
def test_jax_and_pytorch_take_the_same_adam_steps(result_of, workload):
    """JAX's adapter writes out Adam but not the gradients; PyTorch's does the opposite."""
    workload = replace(workload, task="fit")
    trained = flat(result_of(JAX, workload))
    assert_allclose(flat(result_of(TORCH, workload)), trained, rtol=0, atol=1e-11)
    assert np.abs(trained - flat(result_of(JAX, replace(workload, epochs=0)))).max() > 1e-3


@each_of(AUTOCAST, TORCH)
def test_bfloat16_takes_float32s_steps_but_for_rounding(result_of, contender):
    plain = replace(NARROW, task="fit", dtype="float32")
    first, exact = (flat(result_of(TORCH, replace(plain, epochs=epochs))) for epochs in (0, EPOCHS))
    rounded = flat(result_of(contender, replace(plain, precision="bfloat16")))
    assert rounded.dtype == np.float32
    assert 1e-4 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact - first) < 0.1


def test_fastnet_is_given_the_precision(result_of):
    with pytest.raises(ValueError, match="precision='bfloat16' needs"):
        result_of(FASTNET, replace(NARROW, task="fit", precision="bfloat16"))


@each_of(LOOP, BATCH, JAX, TORCH, ONNX_RUNTIME, FASTNET)
def test_predict_is_the_references(result_of, contender):
    workload = replace(NARROW, task="predict")
    expected = BatchNetwork(workload.sizes, SEED).feedforward(examples_for(workload).X)[-1]
    assert_allclose(result_of(contender, workload), expected, rtol=0, atol=1e-13)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("contender", "task"),
    [(peer, task) for peer in (BATCH, JAX, TORCH, SKLEARN) for task in peer.tasks if task != "predict"],
    ids=lambda value: getattr(value, "name", value),
)
def test_float32_training_stays_in_float32(result_of, contender, task):
    layers = result_of(contender, replace(NARROW, task=task, dtype="float32"))
    assert [W.shape for W, _ in layers] == [(12, 9), (9, 7), (7, 4)]
    assert flat(layers).dtype == np.float32
    assert np.isfinite(flat(layers)).all()
