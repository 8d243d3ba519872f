"""The generated blocks of the docs' pages. A block stands between `<!-- name -->` and `<!-- /name -->`.

Each experiment has a block on its page. One block of one page, `machine`, says where every experiment ran.
"""

import re
from pathlib import Path

from bench.harness.checkouts import ROOT

README, DOCS = ROOT / "README.md", ROOT / "docs"
MACHINE_PAGE = DOCS / "performance.md"

_BLOCK = re.compile(r"<!-- (\w+) -->(.*?)<!-- /\1 -->", re.DOTALL)


def blocks(page: Path) -> dict[str, str]:
    return {name: text.strip() for name, text in _BLOCK.findall(page.read_text(encoding="utf-8"))}


def write_block(page: Path, name: str, text: str) -> None:
    if name not in blocks(page):
        raise ValueError(f"{page} has no block between <!-- {name} --> and <!-- /{name} -->")

    def rewritten(block: re.Match[str]) -> str:
        return f"<!-- {name} -->\n\n{text}\n\n<!-- /{name} -->" if block[1] == name else block[0]

    page.write_text(_BLOCK.sub(rewritten, page.read_text(encoding="utf-8")), encoding="utf-8")


def machines() -> dict[str, str]:
    """Return where each published experiment was measured."""
    entries = re.findall(r"^- (.*?`): (.*)", blocks(MACHINE_PAGE)["machine"], re.MULTILINE)
    return {name: machine for names, machine in entries for name in re.findall(r"`(\w+)`", names)}


def publish(page: Path, name: str, text: str, machine: str) -> None:
    """Make `text` the page's block `name`, and record `machine` for that experiment alone."""
    write_block(page, name, text)
    names_on: dict[str, list[str]] = {}
    for experiment, where in sorted((machines() | {name: machine}).items()):
        names_on.setdefault(where, []).append(f"`{experiment}`")
    write_block(MACHINE_PAGE, "machine", "\n".join(f"- {', '.join(on)}: {where}" for where, on in names_on.items()))
