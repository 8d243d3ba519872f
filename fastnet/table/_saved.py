"""A schema and its encodings as JSON values, and the migration of those that format 2 saved."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from .._input.values import finite_number, whole_number
from .._model.model import Model
from ..network import Network
from ._committee import Committee, Member
from ._encoding import Categories, Encoded, Encoding, Number, Numeric
from .read.columns import Column
from .read.schema import Schema

# Format 2 says that some categories were rare, but not how many. With this share, new ones are never refused.
_UNKNOWN_RARE_SHARE = 0.5


def to_header(schema: Schema, members: Sequence[Member]) -> dict[str, Any]:
    return {
        "schema": [asdict(column) for column in schema.columns.values()],
        "has_names": schema.has_names,
        "encodings": [[asdict(column) for column in member.encoding.columns] for member in members],
    }


def from_header(header: dict[str, Any], models: list[Model]) -> tuple[Schema, list[Member]]:
    """What `to_header` was given, checked."""
    if "column_kinds" in header:
        header = header | _from_format_2(header["column_kinds"], header["encoding"], len(models))
    columns = map(Column.from_dict, header["schema"])
    schema = Schema({column.name: column for column in columns}, bool(header["has_names"]))
    pairs = zip(header["encodings"], models, strict=True)
    members = [Member(_encoding(saved, schema), Network._of(model)) for saved, model in pairs]
    for encoding, network in members:
        if network.sizes[0] != encoding.width:
            raise ValueError(f"an encoding has {encoding.width} features, which its network does not take")
    return schema, members


def _encoding(saved: list[dict[str, Any]], schema: Schema) -> Encoding:
    encoding = Encoding(list(map(_encoded, saved)))
    if not {each.name for each in encoding.columns} <= set(schema.used):
        raise ValueError("an encoding has a column that its schema does not read")
    for each in encoding.columns:
        column = schema.columns[each.name]
        words = column.vocabulary  # format 2 had a feature for other categories only if some were rare
        widths = (words.width, len(words.categories) + 1) if words else ()
        if not (column.kind != "category" if isinstance(each, Numeric) else each.width in widths):
            raise ValueError(f"its schema and an encoding disagree on column {each.name!r}")
    return encoding


def _encoded(saved: dict[str, Any]) -> Encoded:
    factor = finite_number("factor", saved["factor"])
    if "parts" in saved:
        return Numeric(saved["name"], [Number(**part) for part in saved["parts"]], factor)
    return Categories(saved["name"], whole_number("width", saved["width"], least=0), factor)


def _from_format_2(kinds: dict[str, str], encoding: list[dict[str, Any]], networks: int) -> dict[str, Any]:
    """Format 2 had no formats of numbers and dates, and kept the categories in its one encoding."""
    schema: dict[str, Any] = {name: {"name": name, "kind": kind} for name, kind in kinds.items()}
    encoded = []
    for each in encoding:
        if each["kind"] == "category":
            share = _UNKNOWN_RARE_SHARE * each["pools"]
            schema[each["name"]]["vocabulary"] = {"categories": each["categories"], "rare_share": share}
            each = each | {"width": len(each["categories"]) + each["pools"]}
        encoded.append(each)
    return {"schema": list(schema.values()), "encodings": [encoded] * networks}


def upgrade_format_2_pickle(state: dict[str, Any]) -> None:
    """Change an estimator's attributes in place. Format 2 pickled objects, with the fields that its files had."""
    columns = [vars(column) for column in state.pop("_encoding").columns]
    saved = [each | {"parts": list(map(asdict, each["parts"]))} if "parts" in each else each for each in columns]
    header = {"column_kinds": state["column_kinds_"], "encoding": saved, "has_names": "feature_names_in_" in state}
    state["_schema"], members = from_header(header, [network._model for network in state.pop("ensemble_").networks])
    state["_committee"] = Committee(members)
    if "_intervals" in state and (spread := state["_intervals"].spread):
        spread.network = Committee([Member(members[0].encoding, spread.network)])
