"""A table's model in C: a struct for a row, and the code from its fields to the answer."""

from collections.abc import Iterator
from itertools import accumulate

from ..._engine import FARTHEST
from ..graph import Amount, Classes, Features, Field, Table
from .layers import Layers
from .names import field_names, quoted
from .source import DOUBLE, Code, Source, Texts, braces, literal
from .words import EXPONENT_OFFSET, WORD_BYTES, Words

_FRAME_BYTES = 896  # of stack beside the working arrays, as GCC's -fstack-usage shows
_ITEM_BYTES = {"uint32_t": 4, "double": 8, "net_entry": 8, "net_fold": 12, "net_field": 32, "net_code": 80}
_REMARKS = {
    "number": "",
    "boolean": ": 0 or 1",
    "date": ": seconds since 1970",
    "category": "",
    "word": ": NULL, or one of these words in place of the number",
}


def table_code(source: Source, graph: Table) -> Code:
    layers, names, answer = Layers(graph), field_names([field.name for field in graph.fields]), graph.answer
    used = {graph.fields[i].column for i in graph.used_fields}
    has_dates = any(field.kind == "date" for field in graph.fields)

    texts = Texts()
    words = Words(texts)
    fields = [
        braces(
            f"offsetof({source.name}_row, {name})",
            texts.add(field.column),
            source.renamed(f"NET_IS_{field.kind.upper()}"),
            int(field.column in used),
            *words.add(field.vocabulary if field.column in used else None),
        )
        for name, field in zip(names, graph.fields, strict=True)
    ]
    arrays = {"net_field net_fields": fields} | _encodings(graph.encodings)
    if isinstance(answer, Classes):
        arrays["uint32_t net_labels"] = [str(texts.add(str(label))) for label in answer.labels]
    if has_words := bool(words.entries):
        arrays |= {"net_entry net_entries": words.entries, "net_fold net_folds": words.folds()}

    def definitions() -> Iterator[str]:
        yield from layers.code(source)
        yield source.fill("fields.c", has_words=int(has_words), outputs=layers.outputs, farthest=literal(FARTHEST))
        for declaration, items in arrays.items():
            yield from source.array(declaration, items)
        yield from source.array("unsigned char net_texts", texts.lines())
        yield source.fill("words.c", exponent_offset=EXPONENT_OFFSET) if has_words else ""
        yield source.fill("table.c")
        if isinstance(answer, Amount):
            yield source.fill("regressor.c", **_amount(answer))
        else:
            yield source.fill("classifier.c")
        yield source.fill("date.c") if has_dates else ""

    members = [_member(name, field, field.column in used) for name, field in zip(names, graph.fields, strict=True)]
    declarations = source.fill("table.h", count=len(members), fields="\n".join(members))
    if isinstance(answer, Amount):
        declarations += source.fill("regressor.h")
    else:
        listed = "".join(f"\n     {i}  {quoted(str(label))}" for i, label in enumerate(answer.labels))
        declarations += source.fill("classifier.h", count=len(answer.labels), labels=listed)
    declarations += source.fill("date.h") if has_dates else ""
    stack_bytes = (2 * layers.room + layers.aside + layers.outputs) * layers.dtype.itemsize
    stack_bytes += len(members) * DOUBLE.itemsize + WORD_BYTES * has_words
    array_bytes = sum(_ITEM_BYTES[declaration.split()[0]] * len(items) for declaration, items in arrays.items())
    constant_bytes = layers.constant_bytes + array_bytes + texts.size
    return Code(declarations, definitions(), constant_bytes, stack_bytes + _FRAME_BYTES)


def _member(name: str, field: Field, is_used: bool) -> str:
    """A field's line in the struct."""
    remark = _REMARKS[field.kind] if is_used else ": no network uses it"
    if is_used and field.kind == "word" and field.vocabulary:
        remark += ": " + ", ".join(map(quoted, field.vocabulary.categories))
    return f"    {'const char *' if field.vocabulary else 'double '}{name}; /* {quoted(field.column)}{remark} */"


def _encodings(encodings: list[list[Features]]) -> dict[str, list[str]]:
    """The arrays that `net_code` describes, by their declarations."""
    codes, knots = [], [0.0, 0.0]  # with fewer, GCC warns of reads past the end in code that never runs
    for features in (features for encoding in encodings for features in encoding):
        start = features.field, float(features.factor)
        if not features.numbers:
            codes.append(braces(*start, 0, features.width, *[0] * 9))
        for number in features.numbers:
            counts = len(knots), number.bins, len(number.steps), int(number.flags_missing)
            reals = number.median, number.scale, number.clip, number.period, number.code_scale
            codes.append(braces(*start, 1, 0, *counts, *map(float, reals)))
            knots += [*(number.edges if number.bins else ()), *number.steps, *number.levels]
    counts_of_codes = (sum(len(features.numbers) or 1 for features in encoding) for encoding in encodings)
    return {
        "net_code net_codes": codes,
        "uint32_t net_first_codes": list(map(str, accumulate(counts_of_codes, initial=0))),
        "double net_knots": list(map(literal, knots)),
    }


def _amount(amount: Amount) -> dict[str, str]:
    limits = [(sign, literal(limit)) for sign, limit in (("<", amount.least), (">", amount.most)) if limit is not None]
    checks = "".join(f"    if (answer {sign} {limit}) answer = {limit};\n" for sign, limit in limits)
    return {"scale": literal(amount.scale), "offset": literal(amount.offset), "limits": checks}
