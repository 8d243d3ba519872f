"""The tables by which `templates/words.c` finds a text's category, with the rules of `table/read/categories.py`."""

import unicodedata
from decimal import Decimal
from functools import cache

from ..graph import Vocabulary
from .names import encoded
from .source import Texts, braces

_LAST_FOLDED = 0x30000  # no code point from here on has a case or a decomposition
_IN_NUMBERS = frozenset("0123456789+-.,)]truefalse")  # what a text may hold that its meaning no longer shows
EXPONENT_OFFSET = 5000  # so that every exponent has four digits
WORD_BYTES = 210  # of stack, for a text that may be a number and for its one form


class Words:
    """The vocabularies' spellings and meanings, each sorted for a binary search."""

    def __init__(self, texts: Texts) -> None:
        self._texts = texts
        self.entries: list[str] = []
        self._meanings: list[str] = []

    def add(self, vocabulary: Vocabulary | None) -> tuple[int, int, int, int]:
        """Where its spellings start, where its meanings start and end, and the code of any other text."""
        if vocabulary is None:
            return 0, 0, 0, 0
        meanings = {_key(meaning): code for meaning, code in vocabulary.by_meaning.items()}
        self._meanings += meanings
        start = len(self.entries)
        for codes in vocabulary.by_spelling, meanings:
            self.entries += [braces(self._texts.add(text), codes[text]) for text in sorted(codes, key=encoded)]
        return start, len(self.entries) - len(meanings), len(self.entries), len(vocabulary.categories)

    def folds(self) -> list[str]:
        """The characters that change on the way to a meaning. Those that could lead to none of ours are left out."""
        joined = " ".join(self._meanings)
        alphabet = set(joined)
        return [
            braces(hex(int.from_bytes(encoded(character), "big")), self._texts.add(folded), int(character.isspace()))
            for character, folded in _all_folds().items()
            if _IN_NUMBERS.issuperset(folded) or (alphabet.issuperset(folded) and folded in joined)
        ]


def _key(meaning: str | Decimal) -> str:
    """A word with its letters decomposed, or a number after a space, which no word has: 120 is " 12e5001"."""
    if isinstance(meaning, str):
        return unicodedata.normalize("NFD", meaning)
    is_negative, digits, exponent = meaning.as_tuple()
    significant = "".join(map(str, digits)).rstrip("0")
    exponent = int(exponent) + len(digits) - len(significant) + EXPONENT_OFFSET
    return f" {'-' * is_negative}{significant}e{exponent}" if significant else " 0"


@cache
def _all_folds() -> dict[str, str]:
    """Each character's part in a meaning, where that is not itself, in the order of their code points."""
    folds = {}
    for character in map(chr, range(_LAST_FOLDED)):
        folded = unicodedata.normalize("NFD", unicodedata.normalize("NFKC", character).casefold())
        if folded != character or character.isspace():
            folds[character] = "".join(folded.split())
    return folds
