"""`Network`: the textbook's interface and the modern one, on the same kernels."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _engine, _inference
from ._cached import cached_property
from ._engine import TrainingRun
from ._fit import textbook
from ._fit.loop import Fit
from ._fit.one_batch import fit_one_batch
from ._fit.options import Augment, Options, Schedule
from ._fit.slope_check import awaits_check
from ._history import EarlyStopping, History
from ._input import arrays, targets
from ._input.arrays import Matrix
from ._input.expected import Expected
from ._input.values import finite_number, flag, whole_number
from ._model import parts, pickles, storage
from ._model.functions import Activation, Cost, checked_users
from ._model.initial import default_init, draw_parameters
from ._model.model import Model, Optimizer
from ._model.scaling import Scaling, checked_scaling
from ._model.settings import Settings, make_settings
from ._overrides import is_overridden, refuse_overrides, remember_members
from ._trainer import Trainer
from ._user_functions import UsersFunction

__all__ = ["Network"]

_Value = TypeVar("_Value")
_Self = TypeVar("_Self", bound="Network")


class _Held(Generic[_Value]):
    """An attribute that the network's model holds."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, net: Network | None, owner: type) -> _Value:
        return self if net is None else getattr(net._model, self.name)  # type: ignore[return-value]

    def __set__(self, net: Network, value: _Value) -> None:
        setattr(net._model, self.name, value)

    def __delete__(self, net: Network) -> None:
        delattr(net._model, self.name)


class _Setting(_Held[_Value]):
    """An attribute that the constructor fixes."""

    def __get__(self, net: Network | None, owner: type) -> _Value:
        return self if net is None else getattr(net._settings, self.name)  # type: ignore[return-value]

    def __set__(self, net: Network, value: Any) -> None:
        # Textbook subclasses often store `sizes` again.
        if hasattr(net._model, "settings") and not np.array_equal(value, getattr(net._settings, self.name)):
            raise AttributeError(f"{self.name} is fixed when a Network is made: pass it to the constructor")


class Network:
    """A fully connected neural network, with one example per row.

    With only `sizes` and `seed` it is the textbook's network, number for number.

    Args:
        sizes: the width of each layer, input first.
        seed: anything that `numpy.random.default_rng` takes.
        activation: "sigmoid", "tanh", "relu", "leaky_relu", "gelu", "silu", "softplus", "identity" or a
            `functions.Activation`; one for all hidden layers, or one for each.
        output: any of those, "softmax" or "exp".
        cost: "quadratic", "cross_entropy", "absolute", "huber", "poisson", "tweedie" or one from `fastnet.functions`.
            By default cross-entropy for softmax, else quadratic.
        init: "standard_normal", "scaled", "glorot", "he" or "orthogonal". By default standard normal for the textbook's
            network, which its first `fit` turns into "scaled"; He if a layer is in the ReLU family; else Glorot.
        layer_norm: True for a layer norm in each hidden layer, or the numbers of the layers that have one, as in
            `weights`. It comes between the product and the activation.
        skips: pairs `(first, last)`. Layer `first`'s input is added to layer `last`'s output, after its activation.
        dtype: float64 or float32.
        threads: use at most this many. By default, what the machine allows. Results never depend on it.

    Attributes:
        weights: a list of (inputs, outputs) arrays. Edit or replace them freely. Training makes new ones.
        biases: a list of (outputs,) arrays, as free to edit.
        norm_gains, norm_biases: likewise for the layer norms, with None for a layer that has none.
        rng: the generator behind the starting weights, shuffles, dropout and augmentation.
        num_layers: `len(sizes)`.
        history: every epoch that `fit` has run on this network.
        sizes, activation, output, cost, layer_norm, skips, dtype: the settings, read-only. Lists come back as tuples.
    """

    weights = _Held[list[np.ndarray]]()
    biases = _Held[list[np.ndarray]]()
    norm_gains = _Held[list[Any]]()
    norm_biases = _Held[list[Any]]()
    rng = _Held[np.random.Generator]()
    history = _Held[History]()
    sizes = _Setting[tuple[int, ...]]()
    activation = _Setting[tuple[Activation, ...]]()
    output = _Setting[Activation]()
    cost = _Setting[Cost]()
    layer_norm = _Setting[tuple[int, ...]]()
    skips = _Setting[tuple[tuple[int, int], ...]]()
    dtype = _Setting[np.dtype]()

    def __init__(
        self,
        sizes: Sequence[int],
        seed: Any = None,
        *,
        activation: Activation | Sequence[Activation] = "sigmoid",
        output: Activation = "sigmoid",
        cost: Cost | None = None,
        init: str | None = None,
        layer_norm: bool | Iterable[int] = False,
        skips: Iterable[tuple[int, int]] = (),
        dtype: DTypeLike = np.float64,
        threads: int | None = None,
    ) -> None:
        model = self._model
        model.settings = settings = make_settings(sizes, activation, output, cost, dtype, layer_norm, skips)
        self.threads = threads
        # Training holds the parameters, a working copy and their successors.
        _engine.require_memory(settings.sizes, 3 * settings.parameter_count * settings.dtype.itemsize)
        try:
            model.rng = np.random.default_rng(seed)
        except (TypeError, ValueError) as error:
            raise type(error)(f"seed must be None, a whole number from 0 or a NumPy Generator, got {seed!r}") from None
        self.num_layers = len(settings.sizes)
        model.set_arrays(draw_parameters(settings, init, model.rng))
        model.history, model.optimizer_state, model.scaling = History(), None, None
        model.column_names, model.pixel_range, model.initial_checksum = None, None, model.checksum()
        model.has_textbook_weights = init is None and default_init(settings) == "standard_normal"
        # A draw from `rng` would shift the textbook's shuffles.
        model.split_seed = int(np.float64(model.weights[0][0, 0]).astype(np.float32).view(np.uint32))

    @cached_property
    def _model(self) -> Model:
        """Empty until the constructor fills it in, unless unpickling has left its entries here."""
        return pickles.take_model(vars(self))

    def _require_constructor(self) -> None:
        if not hasattr(self._model, "settings"):
            raise TypeError(f"{type(self).__name__} overrides __init__ without calling super().__init__(sizes, seed)")

    @property
    def _settings(self) -> Settings:
        self._require_constructor()
        return self._model.settings

    def __getstate__(self) -> dict[str, Any]:
        entries = pickles.entries_of(self._model)
        return {name: value for name, value in vars(self).items() if name != "_model"} | entries

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._model = pickles.take_model(vars(self))

    @property
    def threads(self) -> int | None:
        """The most threads to use, or None for what the machine allows."""
        return self._model.threads

    @threads.setter
    def threads(self, count: int | None) -> None:
        self._model.threads = None if count is None else whole_number("threads", count, least=1)

    @property
    def optimizer(self) -> Optimizer | None:
        """The optimizer that `fit` last used, and will go on with unless it is given another."""
        state = self._model.optimizer_state
        return state.optimizer if state else None

    @property
    def scaling(self) -> Scaling | None:
        """None, or the change of units that `fit` learned. Copy it along with the weights, which are in those units.

        The layers see `(X - input_shift) * input_factor`, and learn `(y - output_shift) * output_factor`.
        """
        return self._model.scaling

    @scaling.setter
    def scaling(self, given: Scaling | None) -> None:
        settings = self._settings
        self._model.scaling = None if given is None else checked_scaling(given, settings.sizes[0], settings.outputs)

    def __repr__(self) -> str:
        design = "".join(
            f"{name}={list(value)}, " for name in ("layer_norm", "skips") if (value := getattr(self, name))
        )
        return (
            f"{type(self).__name__}({list(self.sizes)}, activation={list(self.activation)}, "
            f"output={self.output!r}, cost={self.cost!r}, {design}dtype={self.dtype.name!r})"
        )

    def _model_for(self, caller: str) -> Model:
        """The model, unless a subclass has changed something that this method cannot honour."""
        refuse_overrides(self, caller)
        self._require_constructor()
        return self._model

    def _answer(self, caller: str, compute: Callable[[Model, str, Matrix], np.ndarray], X: Any) -> np.ndarray:
        matrix, is_vector = _inference.inputs(self._model_for(caller), "X", X)
        answers = compute(self._model, "X", matrix)
        return answers[0] if is_vector else answers

    # The textbook's members

    def feedforward(self, X: ArrayLike) -> list[np.ndarray]:
        """Every layer's activations, the input first. The first and the last are in the data's own units."""
        if layers := _inference.feedforward_plain(self._model_for("feedforward"), X):
            return layers
        matrix, is_vector = _inference.inputs(self._model, "X", X)
        layers = _inference.feedforward(self._model, "X", matrix)
        return [layer[0] for layer in layers] if is_vector else layers

    def backprop(self, X_train: ArrayLike, Y_train: ArrayLike) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """`(nabla_b, nabla_w)`: the gradient of the cost, summed over the rows, in the units of the weights."""
        model = self._model_for("backprop")
        nabla = model.settings.lists_of(textbook.backprop(model, X_train, Y_train))
        return nabla["biases"], nabla["weights"]

    def update_mini_batch(self, X_train: ArrayLike, Y_train: ArrayLike, mini_batch_size: int, eta: float) -> None:
        """One step of `eta / mini_batch_size` against the gradient, however many rows there are."""
        rate = finite_number("eta", eta) / whole_number("mini_batch_size", mini_batch_size, least=1)
        model = self._model_for("update_mini_batch")
        # The quick step looks at neither the range of the pixels nor that of the targets, so the first is never quick.
        if (
            model.pixel_range is not None
            and not awaits_check(model.settings)
            and _engine.step(model, X_train, Y_train, rate)
        ):
            return
        examples, expected = textbook.prepare(model, ("X_train", "Y_train"), X_train, Y_train)
        with model.claim(), TrainingRun(model, examples.count, examples) as run:
            model.expected = expected
            run.train(examples, None, rate)
            run.finish("this step")

    def SGD(
        self,
        train_data: tuple[ArrayLike, ArrayLike],
        epochs: int,
        mini_batch_size: int,
        eta: float,
        test_data: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> None:
        """Train on `(X, Y)` by mini-batch gradient descent, and print a line after each epoch.

        Y is shaped like the output. With `test_data`, `(X, labels)`, the line has `evaluate`'s score.
        A short last batch is still divided by `mini_batch_size`.

        Raises:
            FloatingPointError: the run diverged. The network keeps its weights from the epoch before.
        """
        epochs = whole_number("epochs", epochs, least=0)
        mini_batch_size = whole_number("mini_batch_size", mini_batch_size, least=1)
        rate = finite_number("eta", eta) / mini_batch_size
        X, Y = arrays.pair("train_data", train_data, "(X, Y)")
        model, names = self._model_for("SGD"), ("train_data's X", "train_data's Y")
        examples, expected = textbook.prepare(model, names, X, Y, mini_batch_size, epochs)
        score = None if test_data is None else self._scorer(test_data, expected)
        model.expected = expected
        textbook.run_sgd(examples, epochs, min(mini_batch_size, examples.count), rate, score)

    def _scorer(self, test_data: Any, expected: Expected) -> Callable[[], str]:
        """`evaluate` on test data that will not fail after the first epoch, out of its number of rows."""
        X, labels = arrays.pair("test_data", test_data, "(X, labels)")
        labels = expected.targets("test_data's labels", labels, X)
        X = _engine.checked_inputs(self._model, "test_data's X", expected.matrix("test_data's X", X)[0])
        if is_overridden(self, "evaluate"):  # it may score other things than labels
            return lambda: f"{self.evaluate(test_data)} / {X.shape[0]}"
        labels = targets.labels(self._settings.outputs, "test_data's labels", labels, X.shape[0], "its X")
        return lambda: f"{self._count_right(X, labels)} / {X.shape[0]}"

    def _count_right(self, X: Matrix, labels: np.ndarray) -> int:
        answers = _inference.classify(self._model, "test_data's X", X, as_in_training=True)
        return int(np.count_nonzero(answers == labels))

    def evaluate(self, test_data: tuple[ArrayLike, ArrayLike]) -> int:
        """How many rows of `(X, labels)` are classified right. The labels may be a column, or one-hot."""
        X, labels = arrays.pair("test_data", test_data, "(X, labels)")
        labels = self._model_for("evaluate").expected.targets("test_data's labels", labels, X)
        X, _ = _inference.inputs(self._model, "test_data's X", X)
        labels = targets.labels(self._settings.outputs, "test_data's labels", labels, X.shape[0], "its X")
        answers = _inference.classify_plain(self._model, X)
        answers = _inference.classify(self._model, "test_data's X", X) if answers is None else answers
        return int(np.count_nonzero(answers == labels))

    @staticmethod
    def cost_derivative(output_Activations: np.ndarray, Y_train: np.ndarray) -> np.ndarray:
        """A − Y, the derivative of the quadratic cost."""
        return np.subtract(output_Activations, Y_train)

    @staticmethod
    def sigmoid(Z: ArrayLike) -> np.ndarray:
        """1 / (1 + e⁻ᶻ)."""
        with np.errstate(over="ignore", under="ignore"):
            return 1.0 / (1.0 + np.exp(np.multiply(Z, -1.0)))

    @staticmethod
    def sigmoid_prime(A: ArrayLike) -> np.ndarray:
        """A (1 − A): the sigmoid's derivative, from its activations."""
        return np.multiply(A, np.subtract(1.0, A))

    # The modern members

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The output layer's activations. A single row as a vector gives a vector."""
        refuse_overrides(self, "predict")
        model = self._model  # without its settings, `_answer` says what is wrong
        outputs = _inference.predict_plain(model, X) if hasattr(model, "settings") else None
        return self._answer("predict", _inference.predict, X) if outputs is None else outputs

    def logits(self, X: ArrayLike) -> np.ndarray:
        """The output layer's Z, before its activation. It tells rows apart where probabilities round to 0 or 1."""
        Z = _inference.logits_plain(self._model_for("logits"), X)
        return self._answer("logits", _inference.logits, X) if Z is None else Z

    def jacobian(self, X: ArrayLike) -> np.ndarray:
        """The slope of each of `predict`'s outputs in each input: (rows, outputs, inputs), or one row's matrix."""
        return self._answer("jacobian", _engine.jacobian, X)

    @overload
    def compile(self, jacobian: Literal[False] = False) -> Callable[[Any], np.ndarray]: ...

    @overload
    def compile(self, jacobian: Literal[True]) -> Callable[[Any], tuple[np.ndarray, np.ndarray]]: ...

    @overload
    def compile(self, jacobian: bool) -> Callable[[Any], Any]: ...

    def compile(self, jacobian: bool = False) -> Callable[[Any], Any]:
        """`predict` for one row, as a function that `@njit` code can call too, from any thread.

        It has a copy of the weights as they are now, which stays in memory until the process ends.
        It checks the row's length, but not its values.

        Args:
            jacobian: whether it returns `(outputs, slopes)`, with the matrix that `jacobian` gives for the row.
        """
        return _engine.compile_row(self._model_for("compile"), flag("jacobian", jacobian))

    def classify(self, X: ArrayLike) -> np.ndarray:
        """Each row's label: its largest output, or whether a single output is above 0.5."""
        labels = _inference.classify_plain(self._model_for("classify"), X)
        return self._answer("classify", _inference.classify, X) if labels is None else labels

    def loss(self, X: ArrayLike, y: ArrayLike) -> float:
        """The mean cost per row, in y's own units. y is as in `fit`."""
        matrix, _ = _inference.inputs(self._model_for("loss"), "X", X)
        return _inference.loss(self._model, "X", matrix, _inference.true_outputs(self._model, y, X, matrix.shape[0]))

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The fraction of rows that are classified right or, for a regression, R². y is as in `fit`."""
        return _inference.score(self._model_for("predict"), self.predict(X), y, X)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        epochs: int | None = None,
        batch_size: int = 128,
        optimizer: Optimizer | None = None,
        schedule: Schedule | None = None,
        dropout: float = 0.0,
        sample_weight: ArrayLike | None = None,
        class_weight: Mapping[int, float] | str | None = None,
        validation: tuple[ArrayLike, ArrayLike] | float | None = None,
        early_stopping: EarlyStopping | None = None,
        augment: Augment | None = None,
        shuffle: bool = True,
        callbacks: Iterable[Callable[[Network, History], Any]] = (),
        progress: bool | None = None,
        scale: bool | str = "auto",
        clip_norm: float | None = None,
        frozen: Iterable[int] = (),
        precision: str | None = None,
    ) -> History:
        """Train for more epochs, on the mean cost of each batch, and return the history of those epochs.

        Args:
            X: a matrix, dense or SciPy sparse.
            y: integer labels, or targets shaped like the output, or as wide as a `RowCost`'s `targets`.
            epochs: by default, until the loss stops falling or `early_stopping` says so, for at most 200 epochs or
                100,000 steps, whichever is more. A full-batch optimizer gets at most 1,000.
            optimizer: from `fastnet.optim`. By default the one last used, at first `Adam()`. Its state
                carries over from the last call if it is of the same kind.
            schedule: a factor on the learning rate for each epoch; see `fastnet.optim`.
            dropout: the fraction of each hidden layer's outputs to drop.
            sample_weight: a factor on each row's cost, relative to its mean over the training rows.
            class_weight: a factor on each class's rows: a dict from label to weight, or "balanced".
            validation: `(X, y)` to score after each epoch, or a stratified fraction of the rows to hold out.
            early_stopping: when to stop and go back to the best epoch.
            augment: `augment(X, rng) -> X`, applied to copies of the rows afresh in each epoch.
            shuffle: whether to visit the rows in a new order in each epoch.
            callbacks: each is called as `callback(net, history)` after each epoch. Return True to stop.
            progress: whether to show a bar. By default, only on a terminal or in a notebook.
            scale: whether a fresh network learns a `scaling` from the training rows. By default it does if the inputs
                or a regression's targets are far from unit size. A network that has one always keeps it, and
                by default refuses later data that it does not suit.
            clip_norm: each step's gradient is scaled down, if need be, to this Euclidean norm.
            frozen: the numbers of layers, as in `weights`, that are neither trained nor decayed.
            precision: "bfloat16" lets a float32 network's mini-batch products round their factors, where that is
                faster. Sums, weights and `predict` stay float32.

        Raises:
            FloatingPointError: the run diverged. The network keeps its weights from the epoch before.
        """
        model = self._model_for("fit")
        options = Options(
            epochs, batch_size, optimizer, schedule, dropout, sample_weight, class_weight,
            validation, early_stopping, augment, shuffle, callbacks, progress, scale, clip_norm, frozen, precision,
        )  # fmt: skip
        return fit_one_batch(model, self, X, y, options) or Fit(model, self, X, y, options).run()

    def __getitem__(self, layers: slice) -> Network:
        """`net[i:j]` is a new network with copies of layers i to j − 1, numbered as in `weights`.

        It has their norms and skips. The inputs' scaling and names go with the first layer, and the cost and the
        targets' scaling and names with the last. It has no history, and no optimizer's state.
        """
        return Network._of(parts.sliced(self._model_for("predict"), layers))

    __iter__ = None  # or Python would iterate by `__getitem__`

    @staticmethod
    def chain(*networks: Network) -> Network:
        """A new network with copies of these networks' layers, in which each one's outputs are the next one's inputs.

        It takes the first one's inputs, and has the last one's cost and outputs. A scaling between two is folded
        into the weights. If the last one is fresh, the first `fit` may learn a scaling for the targets.
        """
        if not networks or not all(isinstance(net, Network) for net in networks):
            raise TypeError(f"chain takes one or more Networks, as in Network.chain(a, b), got {networks!r:.200}")
        return Network._of(parts.chained([net._model_for("predict") for net in networks]))

    def trainer(
        self,
        optimizer: Optimizer | None = None,
        clip_norm: float | None = None,
        frozen: Iterable[int] = (),
        precision: str | None = None,
    ) -> Trainer:
        """The steps for a training loop of your own, from Python or from `@njit` code. The arguments are as in `fit`.

        The network and its trainers always see each other's changes, and share the optimizer's state.
        """
        return Trainer(self._model_for("fit"), optimizer, clip_norm, frozen, precision)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all that training needs to go on exactly, as one .npz file at this very path."""
        self._require_constructor()
        storage.save(self._model, path)

    @classmethod
    def load(cls: type[_Self], path: str | os.PathLike[str], functions: Iterable[UsersFunction] = ()) -> _Self:
        """Read what `save` wrote, in this release or an earlier one. No code in the file is run.

        Args:
            functions: your own activations and costs, if the network has any. The file holds only their names.
        """
        return cls._of(storage.load(path, checked_users(functions)))

    @classmethod
    def _of(cls: type[_Self], model: Model) -> _Self:
        net = cls.__new__(cls)
        net._model, net.num_layers = model, len(model.settings.sizes)
        return net


remember_members(Network)
