"""`fastnet predict`."""

from argparse import Namespace
from pathlib import Path

from .. import Ensemble, Network
from .._extras import require
from .._input.targets import classes_of_outputs
from .._model import storage
from . import _data, _output, _paths, _saved
from ._console import UsageError


def predict(options: Namespace) -> None:
    path = _paths.writable(options.output, {"the model": options.network, "--data": options.data})
    if _paths.table_format(path) in (None, "xlsx"):
        raise UsageError(f"--output must end in .csv, .tsv, .csv.gz, .tsv.gz or .parquet, got {options.output!r}")
    if _paths.table_format(path) == "parquet":
        require("pyarrow", "pyarrow")
    if options.coverage and storage.kind_of(Path(options.network).expanduser()) != "table_regressor":
        raise UsageError(f"--coverage needs the regression of a table, which {options.network} is not")

    model = _saved.load(options.network, options.threads)
    if isinstance(model, Network | Ensemble):
        if options.explain:
            raise UsageError(f"--explain needs a table's model, which {options.network} is not")
        columns = _of_networks(model, options)
    else:
        from ._table.predict import predictions

        columns = predictions(model, options)
    _output.write(columns, path)
    rows = len(next(iter(columns.values())))
    print(f"Wrote {rows:,} row{'s' * (rows != 1)} to {path}")


def _of_networks(model: Network | Ensemble, options: Namespace) -> _output.Columns:
    net = _saved.first_network(model)
    if _paths.is_table(options.data):
        from ._table.predict import network_inputs

        X, kept = network_inputs(net._model.column_names, net.sizes[0], options)
        _data.require_known_range(options.data, X, net)
    else:
        _data.refuse_table_flags(options)
        X, kept = _data.inputs(options.data, net), {}
    if X.shape[1] != net.sizes[0]:
        raise ValueError(f"{options.network} takes {net.sizes[0]:,} inputs, but {options.data} has {X.shape[1]:,}")

    outputs = model.predict(X)
    labels = {"label": classes_of_outputs(outputs)} if _saved.is_classifier(net) else {}
    return _output.beside(kept, labels | {f"output_{position}": column for position, column in enumerate(outputs.T)})
