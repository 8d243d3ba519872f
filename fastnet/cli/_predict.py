"""`fastnet predict`."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd

from .. import Ensemble, Network
from .._extras import require
from .._input.targets import classes_of_outputs
from .._model import storage
from . import _data, _extra, _output, _paths, _saved, _sheet
from ._cells import Reader
from ._console import UsageError


def predict(options: Namespace) -> None:
    path = _paths.writable(options.output, {"the model": options.network, "--data": options.data})
    if not _paths.table_format(path):
        raise UsageError(f"--output must end in .csv, .tsv, .csv.gz, .tsv.gz or .parquet, got {options.output!r}")
    if _paths.table_format(path) == "parquet":
        require("pyarrow", "pyarrow")
    kind = storage.kind_of(Path(options.network).expanduser())
    if options.coverage and kind != "table_regressor":
        raise UsageError(f"--coverage needs the regression of a table, which {options.network} is not")

    model = _saved.load(options.network, options.threads)
    if isinstance(model, Network | Ensemble):
        predictions = _of_networks(model, options)
    else:
        predictions = _extra.module("_table").predict(model, options)
    _output.write(predictions, path)
    print(f"Wrote {len(predictions):,} row{'s' * (len(predictions) != 1)} to {path}")


def _of_networks(model: Network | Ensemble, options: Namespace) -> pd.DataFrame:
    net = _saved.first_network(model)
    if _paths.is_table(options.data):
        X = _numbers(Path(options.data).expanduser(), net, options.decimal)
    elif options.decimal:
        raise UsageError("--decimal needs a CSV or TSV file as --data")
    else:
        X = _data.inputs(options.data, net)
    if X.shape[1] != net.sizes[0]:
        raise ValueError(f"{options.network} takes {net.sizes[0]:,} inputs, but {options.data} has {X.shape[1]:,}")

    outputs = model.predict(X)
    predictions = pd.DataFrame(outputs).add_prefix("output_")
    if _saved.is_classifier(net):
        predictions.insert(0, "label", classes_of_outputs(outputs))
    return predictions


def _numbers(path: Path, net: Network, decimal: str | None) -> np.ndarray:
    """The columns that the network names, or else all that have a name, scaled as its training rows were."""
    names = net._model.column_names
    sheet = _sheet.read(path, names)
    positions = sheet.positions(names) if names else [i for i, name in enumerate(sheet.header) if name]
    sheet.mention_gaps()
    reader = Reader(sheet, decimal)
    columns = [reader.numbers(sheet.column(position)) for position in positions]
    for column in columns:
        if column.hasnans:
            raise ValueError(
                f"column {column.name!r} of {path} has no number in row {column.isna().idxmax()}, "
                "and only a table's model takes missing values"
            )
    return np.column_stack(columns)
