"""The header's account of the networks, and of the inputs that they expect."""

from collections import defaultdict
from collections.abc import Iterator

from ..graph import Graph, Table
from ..summary import Spread, Summary, input_names, summaries
from .names import quoted


def summary_comment(graph: Graph) -> str:
    """The text inside the comment. Networks that have the same summary share a paragraph."""
    positions = defaultdict[Summary, list[str]](list)
    for i, summary in enumerate(summaries(graph)):
        positions[summary].append(str(i))
    names, paragraphs = input_names(graph), []
    are_numbered = not isinstance(graph, Table)  # whose inputs are a struct's fields
    for summary, own in positions.items():
        which = f" of network{'s' * (len(own) > 1)} {', '.join(own)}" if len(graph.chains) > 1 else ""
        sizes = f"Layer sizes{which}: {'-'.join(map(str, summary.sizes))}."
        paragraphs.append("\n   ".join([sizes, *_norms_and_skips(summary), *_inputs(summary, names, are_numbered)]))
    return "\n\n   ".join(paragraphs)


def _norms_and_skips(summary: Summary) -> Iterator[str]:
    if summary.layer_norm:
        yield f"Layers with a layer norm, counted from 0: {', '.join(map(str, summary.layer_norm))}."
    if summary.skips:
        yield f"Skips, from one layer's input to a layer's output: {', '.join(map(str, summary.skips))}."


def _inputs(summary: Summary, names: tuple[str, ...] | None, are_numbered: bool) -> Iterator[str]:
    if summary.pixel_range:
        yield "It was trained on pixels or other values from {} to {}.".format(*summary.pixel_range)
    spreads = summary.spreads or (None,) * len(names or ())
    if any(spreads):
        yield "Give it raw inputs. The code itself subtracts each one's centre and divides by its spread."
    if names or len(set(spreads)) > 1:
        yield "The inputs are:"
        for i, spread in enumerate(spreads):
            parts = are_numbered and str(i), names and quoted(names[i]), spread and _described(spread)
            yield "".join(f"  {part}" for part in parts if part)
    elif spreads and spreads[0]:
        yield f"Every input has {_described(spreads[0])}."


def _described(spread: Spread) -> str:
    return f"centre {spread.centre:.12g}, spread {spread.spread:.6g}"
