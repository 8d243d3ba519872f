"""`save` and `load`: exact resumption, and files that are damaged, foreign, newer or old."""

import errno
import io
import json
import os
import pickle
import stat
import subprocess
import sys
import time
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from fastnet import History, Network, functions, optim
from tests.support.networks import OPTIMIZERS, blobs, classifier, parameters

X, LABELS = blobs()
OPTIONS = {"batch_size": 7, "dropout": 0.2, "validation": 0.2, "class_weight": "balanced"}
VERSION_1, VERSION_2 = (Path(__file__).parent / "data" / f"version_{number}.npz" for number in (1, 2))
SPARSE_X, LAZY = np.where(X > 1.5, X, 0), optim.AdamW(0.01, lazy=True)
SCALING = {
    "input_shift": np.arange(5.0),
    "input_factor": np.linspace(0, 2, 5),
    "output_shift": np.zeros(3),
    "output_factor": np.ones(3),
}


@pytest.fixture
def path(tmp_path):
    """A saved network that has been trained."""
    net = classifier()
    net.fit(X, LABELS, epochs=2)
    net.save(tmp_path / "net.npz")
    return tmp_path / "net.npz"


def header_of(path):
    with np.load(path) as archive:
        return json.loads(str(archive["fastnet"]))


def rewrite(path, header=(), **entries):
    with np.load(path) as archive:
        arrays = {**archive, "fastnet": json.dumps(header_of(path) | dict(header)), **entries}
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})


@pytest.mark.slow
def test_three_epochs_here_and_three_in_another_process_equal_six(tmp_path):
    cases = [(dtype, optimizer) for dtype in ("float64", "float32") for optimizer in OPTIMIZERS]
    for number, (dtype, optimizer) in enumerate(cases):
        net = classifier(dtype=dtype)
        net.fit(X, LABELS, epochs=3, optimizer=optimizer, **OPTIONS)
        net.save(tmp_path / f"{number}.npz")
    np.savez(tmp_path / "data.npz", X=X, y=LABELS)
    script = f"""
import sys, numpy as np, fastnet
for number in range({len(cases)}):
    path = f"{{sys.argv[1]}}/{{number}}.npz"
    net = fastnet.Network.load(path)
    net.fit(**np.load(f"{{sys.argv[1]}}/data.npz"), epochs=3, **{OPTIONS})
    net.save(path)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, timeout=300)
    for number, (dtype, optimizer) in enumerate(cases):
        whole, resumed = classifier(dtype=dtype), Network.load(tmp_path / f"{number}.npz")
        whole.fit(X, LABELS, epochs=6, optimizer=optimizer, **OPTIONS)
        assert_array_equal(parameters(resumed), parameters(whole), strict=True)
        assert (resumed.history.loss, resumed.history.val_loss) == (whole.history.loss, whole.history.val_loss)


def test_a_checkpoint_from_a_callback_resumes_a_scheduled_augmented_run(tmp_path):
    options = {"schedule": optim.Cosine(), "augment": lambda X, rng: X + rng.random(X.shape, np.float32), **OPTIONS}
    whole = classifier()
    whole.fit(X, LABELS, epochs=6, callbacks=[lambda net, history: net.save(tmp_path / str(len(history)))], **options)
    resumed = Network.load(tmp_path / "2")
    resumed.fit(X, LABELS, epochs=4, **options)
    assert_array_equal(parameters(resumed), parameters(whole))


@pytest.mark.parametrize("generator", ["PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"])
def test_the_textbooks_sgd_resumes_with_any_of_numpys_generators(tmp_path, generator):
    net = Network([5, 4, 3], getattr(np.random, generator)(0))
    net.SGD((X, np.eye(3)[LABELS]), 1, 7, 1.0)
    net.save(str(tmp_path / "net"))
    loaded = Network.load(str(tmp_path / "net"))
    for each in net, loaded:
        each.SGD((X, np.eye(3)[LABELS]), 2, 7, 1.0)
    assert_array_equal(parameters(loaded), parameters(net))
    assert (loaded.optimizer, len(loaded.history), os.listdir(tmp_path)) == (None, 0, ["net"])


def test_settings_history_and_the_subclass_come_back(tmp_path):
    class Mine(Network):
        pass

    net = Mine([5, 4, 6, 3], activation=["relu", "tanh"], output="softmax", cost="quadratic", dtype="f4", threads=1)
    net.fit(X, LABELS, epochs=2, optimizer=optim.AdamW(np.float32(0.5), [0.5, 0.6]))
    net.save(tmp_path / "net.npz")
    loaded = Mine.load(tmp_path / "net.npz")
    assert (repr(loaded), loaded.threads, loaded.num_layers, loaded.optimizer) == (repr(net), 1, 4, net.optimizer)
    assert vars(loaded).keys() == vars(net).keys()
    assert_equal(asdict(loaded.history), asdict(net.history))
    loaded.weights[0][:] = 0
    assert not np.allclose(loaded.predict(X), net.predict(X))


def test_a_version_1_file_opens_and_resumes():
    net = Network.load(VERSION_1)
    assert (
        repr(net) == "Network([5, 8, 3], activation=['tanh'], output='softmax', cost='cross_entropy', dtype='float64')"
    )
    assert (net.optimizer, net.history.lr) == (optim.AdamW(0.01), [0.01] * 3)
    with np.load(VERSION_1) as archive:
        assert_array_equal(net.weights[1], archive["weights_1"])
    net.fit(X, LABELS, epochs=3, **OPTIONS)
    whole = classifier()
    whole.fit(X, LABELS, epochs=6, optimizer=optim.AdamW(0.01), **OPTIONS)
    assert_allclose(parameters(net), parameters(whole), rtol=0, atol=1e-10)  # another CPU rounds differently


def test_a_version_2_file_opens_and_resumes():
    net, whole = Network.load(VERSION_2), classifier()
    assert (header_of(VERSION_2)["version"], net.optimizer, len(net.history)) == (2, LAZY, 3)
    net.fit(SPARSE_X, LABELS, epochs=3, **OPTIONS)
    whole.fit(SPARSE_X, LABELS, epochs=6, optimizer=LAZY, **OPTIONS)
    assert_allclose(parameters(net), parameters(whole), rtol=0, atol=1e-10)


def quantile_network():
    cost = functions.Quantile([0.1, 0.5, 0.9])
    net = Network([5, 4, 4, 4, 3], 0, activation=["gelu", "silu", "softplus"], output="exp", cost=cost)
    net.fit(X, LABELS + 0.5, epochs=3, optimizer=optim.LBFGS(7, 0.01))
    return net


def test_a_version_2_file_with_smooth_functions_and_lbfgs_opens_and_resumes():
    net, made = Network.load(VERSION_2.with_stem("version_2_functions")), quantile_network()
    assert (repr(net), net.optimizer, len(net.history)) == (repr(made), optim.LBFGS(7, 0.01), 3)
    for each in (net, made):
        each.fit(X, LABELS + 0.5, epochs=2)
    assert_allclose(parameters(net), parameters(made), rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    "settings",
    [
        {"activation": ["relu", "leaky_relu", "gelu"], "cost": "cross_entropy"},
        {"output": "exp", "cost": "poisson"},
        {"cost": "absolute"},
        {"cost": functions.Huber(0.3)},
        {"cost": functions.Quantile(0.3)},
    ],
    ids=str,
)
def test_functions_come_back(path, settings):
    net = Network([2, 2, 2, 2, 1], **settings)
    net.save(path)
    assert (header_of(path)["version"], repr(Network.load(path))) == (4, repr(net))


def test_a_lazy_optimizer_resumes_exactly(path):
    net, whole = classifier(), classifier()
    net.fit(SPARSE_X, LABELS, epochs=3, optimizer=LAZY, **OPTIONS)
    net.save(path)
    resumed = Network.load(path)
    resumed.fit(SPARSE_X, LABELS, epochs=3, **OPTIONS)
    whole.fit(SPARSE_X, LABELS, epochs=6, optimizer=LAZY, **OPTIONS)
    assert resumed.optimizer == LAZY
    assert_array_equal(parameters(resumed), parameters(whole))


@pytest.mark.parametrize("extra", [{"column_names": ["a", "é", "", "d\0", "e"]}, {"task": "regression"}])
def test_the_optional_keys_come_back(path, extra):
    rewrite(path, extra)
    before = header_of(path)
    Network.load(path).save(path)
    assert header_of(path) == before


@pytest.mark.parametrize("is_pickled", [False, True])
def test_a_scaling_is_applied_and_comes_back(path, is_pickled):
    expected = Network.load(path).predict((X - SCALING["input_shift"]) * SCALING["input_factor"])
    rewrite(path, **SCALING)
    net = pickle.loads(pickle.dumps(Network.load(path))) if is_pickled else Network.load(path)
    assert_allclose(net.predict(X), expected, rtol=1e-12)
    net.save(path)
    with np.load(path) as archive:
        assert_equal({name: archive[name] for name in SCALING}, SCALING)


@pytest.mark.parametrize("loss", [[], [0.5], [0.5, None, 0.25]])
def test_unequal_history_lists_are_saved_at_one_length(path, loss):
    net = Network.load(path)
    net.history.loss[:] = loss
    net.save(path)
    with np.load(path) as archive:
        assert {len(archive[f"history_{name}"]) for name in asdict(History())} == {max(2, len(loss))}
    history = Network.load(path).history
    assert_equal(history.loss, [np.nan if each is None else each for each in loss] + [np.nan] * (2 - len(loss)))
    assert (history.lr[:2], net.history.loss) == (net.history.lr, loss)


def test_a_file_with_unequal_history_lists_is_rescued(path):
    whole = Network.load(path)
    rewrite(path, history_loss=np.array([3.0, 2.0, 1.0]), history_seconds=np.array([]))
    rescued = Network.load(path)
    assert_equal(
        asdict(rescued.history),
        asdict(History([3, 2, 1], [np.nan] * 3, [np.nan] * 3, [1e-3, 1e-3, np.nan], [np.nan] * 3)),
    )
    assert_array_equal(parameters(rescued), parameters(whole))


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("history", None, "history must be a fastnet.History"),
        ("history", {"loss": []}, "history must be a fastnet.History"),
        ("history", History(loss=["high"]), "history.loss must be a list of real numbers"),
        ("history", History(lr=[[1, 2], [3, 4]]), "history.lr must be"),
        ("history", History(lr=[1, [2]]), "history.lr must be"),
        ("history", History(seconds=None), "history.seconds must be"),
        ("history", History(loss=[10**400]), "history.loss must be"),
        ("rng", np.random.RandomState(0), "rng must be"),
        ("_threads", 0, "threads must be"),
        ("_column_names", ("a", "b"), "column_names must be"),
    ],
)
def test_what_would_not_load_is_refused_and_spares_the_old_file(path, name, value, cause):
    before, net = path.read_bytes(), Network.load(path)
    net.__setstate__(net.__getstate__() | {name: value})
    with pytest.raises((TypeError, ValueError), match=cause):
        net.save(path)
    assert path.read_bytes() == before


def test_a_failed_save_leaves_the_old_file_and_no_other(path, monkeypatch):
    def fill_the_disk(descriptor):
        raise OSError("No space left on device")

    before, net = path.read_bytes(), classifier()
    net.weights[0][0, 0] = np.nan
    with pytest.raises(ValueError, match=r"weights\[0\] must hold finite"):
        net.save(path)
    net = classifier()
    net.predict(X)  # so that the kernels are cached before the disk fills
    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        net.save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")
def test_saving_writes_through_a_link_keeps_the_mode_and_replaces_only_files(path):
    link, pipe = path.with_name("link"), path.with_name("pipe")
    link.symlink_to(path)
    path.chmod(0o600)
    Network([2, 2]).save(link)
    assert (link.is_symlink(), Network.load(path).sizes, stat.S_IMODE(path.stat().st_mode)) == (True, (2, 2), 0o600)
    os.mkfifo(pipe)
    for other in pipe, path.parent:
        with pytest.raises(OSError, match="it is not a regular file"):
            classifier().save(other)
    assert pipe.is_fifo()


def test_a_read_only_file_is_not_replaced(path):
    before = path.read_bytes()
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=r"net\.npz: it is read-only"):
        classifier().save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


@pytest.mark.parametrize("code", [errno.EACCES, errno.EROFS])
def test_the_error_for_an_unwritable_folder_names_the_path_as_given(tmp_path, monkeypatch, code):
    def deny(path, *_, **__):
        raise OSError(code, os.strerror(code), str(path))

    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", deny)
        patch.setattr(Path, "unlink", deny)
        with pytest.raises(OSError, match=r": 'net\.npz'$") as caught:
            classifier().save("net.npz")
    assert caught.value.errno == code


@pytest.fixture
def reader(path, monkeypatch):
    """Holds the file open, which stops its replacement on any system as it does on Windows."""
    replace = Path.replace

    def replace_unless_open(draft, target):
        if not file.closed:
            raise PermissionError(errno.EACCES, "Access is denied", str(draft), None, str(target))
        return replace(draft, target)

    if os.name != "nt":
        monkeypatch.setattr(Path, "replace", replace_unless_open)
    with path.open("rb") as file:
        yield file


def test_saving_waits_for_a_brief_reader(path, reader, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: reader.close())
    Network([2, 2]).save(path)
    assert Network.load(path).sizes == (2, 2)


def test_saving_soon_gives_up_on_a_file_that_stays_open(path, reader, monkeypatch):
    before, waits = path.read_bytes(), []
    monkeypatch.setattr(time, "sleep", waits.append)
    with pytest.raises(PermissionError, match=r"open in some program: '[^']*net\.npz'$"):
        Network([2, 2]).save(path)
    assert 0.5 < sum(waits) < 2
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        classifier().save(tmp_path / "missing" / "net.npz")
    with pytest.raises(FileNotFoundError):
        Network.load(tmp_path / "net.npz")


@pytest.mark.parametrize("content", [b"", b"<html>", b"\x80\x04N.", b"\x93NUMPY", {"weights": np.ones(3)}, {}])
def test_foreign_files(path, content):
    np.savez(path, **content) if isinstance(content, dict) else path.write_bytes(content)
    with pytest.raises(ValueError, match=r"net\.npz is not a saved fastnet network"):
        Network.load(path)


def test_a_newer_file(path):
    rewrite(path, {"version": 99, "sizes": "something new"})
    with pytest.raises(ValueError, match="is in format 99, from a newer fastnet"):
        Network.load(path)


@pytest.mark.parametrize(
    "change",
    [
        {"weights_1": None},
        {"weights_0": np.ones((8, 5))},
        {"weights_0": np.ones((5, 8), object)},
        {"biases_0": np.full(8, np.nan)},
        {"moments": np.ones((2, 3))},
        {"history_lr": np.ones((2, 2))},
        {"header": {"column_names": ["too", "few"]}},
        {"header": {"input_divisor": 0}},
        SCALING | {"input_shift": None},
        SCALING | {"input_shift": np.zeros(4)},
        SCALING | {"input_factor": np.full(5, np.inf)},
        SCALING | {"output_factor": np.zeros(3)},
        {"header": {"task": "ranking"}},
        {"fastnet": "{"},
        {"header": {"sizes": [10**9, 10**9]}},
        {"header": {"activation": "swish"}},
        {"header": {"rng": {"bit_generator": "seed"}}},
    ],
)
def test_entries_that_do_not_fit(path, change):
    rewrite(path, **change)
    with pytest.raises(ValueError, match=r"net\.npz is damaged"):
        Network.load(path)


@pytest.mark.parametrize("dtype", ["<f8", "|V0"])
def test_an_entry_cannot_declare_more_than_it_holds(path, dtype):
    rewrite(path, history_lr=None)
    entry = io.BytesIO()
    np.lib.format.write_array_header_1_0(entry, {"descr": dtype, "fortran_order": False, "shape": (10**9,)})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("history_lr.npy", entry.getvalue())
    with pytest.raises(ValueError, match=r"history_lr\.npy does not hold the .* that it declares"):
        Network.load(path)


def test_a_compressed_file_opens_unless_it_expands_beyond_reason(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez_compressed(path, **arrays)
    assert_array_equal(Network.load(path).weights[0], arrays["weights_0"])
    np.savez_compressed(path, **arrays | {"history_lr": np.zeros(9_000_000)})
    with pytest.raises(ValueError, match="would expand to 72,"):
        Network.load(path)


def test_truncated_files(path):
    content = path.read_bytes()
    for length in range(2, len(content), 97):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match=r"net\.npz is damaged"):
            Network.load(path)


def test_any_flipped_bit_in_an_array_or_its_header_is_noticed(path):
    net = Network([40, 30], 0)
    net.weights[0][:] = 1  # still finite when read from the wrong offset
    net.save(path)
    content = path.read_bytes()
    start = content.index(b"\x93NUMPY", content.index(b"weights_0"))
    for position in *range(start, start + 24), start + 127, start + 5000:
        for bit in range(8):
            path.write_bytes(content[:position] + bytes([content[position] ^ 1 << bit]) + content[position + 1 :])
            with pytest.raises(ValueError, match=r"net\.npz is damaged"):
                Network.load(path)
