"""A fitted model as the graph that the writers of ONNX and C take."""

from collections.abc import Iterator

from .._export.graph import Amount, Classes, Features, Field, Table, chain_of
from ._committee import Committee
from ._encoding import Encoded, Numeric, source_of
from .read.schema import Schema


def graph_of(schema: Schema, committee: Committee, answer: Amount | Classes) -> Table:
    fields = list(_fields(schema))
    positions = {(field.column, field.vocabulary is not None): i for i, field in enumerate(fields)}

    def features(column: Encoded) -> Features:
        numbers = column.parts if isinstance(column, Numeric) else ()
        return Features(positions[source_of(column)], numbers, column.width, column.factor)

    encodings = [list(map(features, member.encoding.columns)) for member in committee.members]
    return Table(fields, encodings, [chain_of(member.network) for member in committee.members], answer)


def _fields(schema: Schema) -> Iterator[Field]:
    for name in schema.used:
        column = schema.columns[name]
        if column.kind != "category":
            yield Field(name, column.kind, None)
        if column.vocabulary:
            yield Field(name, "category" if column.kind == "category" else "word", column.vocabulary)
