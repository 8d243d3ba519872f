"""A schema and an encoding as JSON values, and the migration of those that format 2 saved."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from .._input.values import finite_number, whole_number
from ._encoding import Categories, Encoded, Encoding, Number, Numeric
from .read.columns import Column
from .read.schema import Schema

# Format 2 says that some categories were rare, but not how many. With this share, new ones are never refused.
_UNKNOWN_RARE_SHARE = 0.5


def to_header(schema: Schema, encoding: Encoding) -> dict[str, Any]:
    return {
        "schema": [asdict(column) for column in schema.columns.values()],
        "has_names": schema.has_names,
        "encoding": [asdict(column) for column in encoding.columns],
    }


def from_header(header: dict[str, Any]) -> tuple[Schema, Encoding]:
    """What `to_header` was given, checked."""
    if "column_kinds" in header:
        header = header | _from_format_2(header["column_kinds"], header["encoding"])
    columns = map(Column.from_dict, header["schema"])
    schema = Schema({column.name: column for column in columns}, bool(header["has_names"]))
    encoding = Encoding(list(map(_encoded, header["encoding"])))
    if {each.name for each in encoding.columns} != set(schema.used):
        raise ValueError("its schema and its encoding have different columns")
    for each in encoding.columns:
        column = schema.columns[each.name]
        width = column.vocabulary and column.vocabulary.width
        if not (column.kind != "category" if isinstance(each, Numeric) else each.width == width):
            raise ValueError(f"its schema and its encoding disagree on column {each.name!r}")
    return schema, encoding


def _encoded(saved: dict[str, Any]) -> Encoded:
    factor = finite_number("factor", saved["factor"])
    if "parts" in saved:
        return Numeric(saved["name"], [Number(**part) for part in saved["parts"]], factor)
    return Categories(saved["name"], whole_number("width", saved["width"], least=0), factor)


def _from_format_2(kinds: dict[str, str], encoding: list[dict[str, Any]]) -> dict[str, Any]:
    """Format 2 had no formats of numbers and dates, and kept the categories in the encoding."""
    schema: dict[str, Any] = {name: {"name": name, "kind": kind} for name, kind in kinds.items()}
    encoded = []
    for each in encoding:
        if each["kind"] == "category":
            share = _UNKNOWN_RARE_SHARE * each["pools"]
            schema[each["name"]]["vocabulary"] = {"categories": each["categories"], "rare_share": share}
            each = each | {"width": len(each["categories"]) + each["pools"]}
        encoded.append(each)
    return {"schema": list(schema.values()), "encoding": encoded}


def from_format_2_pickle(state: dict[str, Any]) -> tuple[Schema, Encoding]:
    """The release that wrote format 2 pickled its encoding's objects, with the fields that its files had."""
    columns = [vars(column) for column in state["_encoding"].columns]
    saved = [each | {"parts": list(map(asdict, each["parts"]))} if "parts" in each else each for each in columns]
    has_names = "feature_names_in_" in state
    return from_header({"column_kinds": state["column_kinds_"], "encoding": saved, "has_names": has_names})
