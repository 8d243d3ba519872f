"""From users' text to C's identifiers, comments and bytes. None of it ever reaches the code as it is."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

_LONGEST = 56  # characters. C99 tells identifiers apart by their first 63.
_QUOTED = 200  # characters of a text in a comment
# The keywords of C, C++ and their dialects, and the macros in lower case that compilers and system headers define.
_RESERVED = re.compile(
    """
    align(as|of)|and|and_eq|asm|assert|auto|bitand|bitor|bool|break|case|catch|char|char(8|16|32)_t|class|co_await
    |co_return|co_yield|compl|complex|concept|const|const_cast|consteval|constexpr|constinit|continue|contract_assert
    |decltype|default|delete|do|double|dynamic_cast|else|enum|errno|explicit|export|extern|false|float|for|friend|goto
    |if|imaginary|inline|int|long|math_errhandling|mutable|namespace|new|noexcept|noreturn|not|not_eq|nullptr|operator
    |or|or_eq|private|protected|public|register|reinterpret_cast|requires|restrict|return|short|signed|sizeof|static
    |static_assert|static_cast|std(in|out|err)|struct|switch|template|this|thread_local|throw|true|try|typedef|typeid
    |typename|typeof|typeof_unqual|union|unsigned|using|virtual|void|volatile|wchar_t|while|xor|xor_eq
    |linux|unix|i386|sun|sparc|mips|powerpc|vector|pixel|near|far|small|hyper|pascal|cdecl|interface|environ|h_addr
    |h_errno|s6_addr(16|32)?|signgam|quad|physadr|strtodf|fd_set|sigev_notify_(function|attributes)
    |sched_priority|d_fileno|st_[acm]time|sa_(handler|sigaction)
    |si_(pid|uid|addr|status|value|band|fd|int|ptr|[us]time|timerid|overrun|lower|upper|arch|syscall|pkey|addr_lsb|call_addr)
    """,
    re.VERBOSE,
)


def _identifier(text: str, start: str) -> str:
    """Letters lose their accents, or become their code point, as in u4ef7. `start` goes before a digit."""
    letters = (each for each in unicodedata.normalize("NFKD", text[:_QUOTED]) if not unicodedata.combining(each))
    spelled = "".join(f"_u{ord(each):04x}_" if each.isalnum() and not each.isascii() else each for each in letters)
    plain = "_".join(re.findall("[A-Za-z0-9]+", spelled))
    return (plain if plain[:1].isalpha() else f"{start}_{plain}")[:_LONGEST].rstrip("_")


def checked_name(name: Any, stem: str) -> str:
    """What the code's names start with."""
    if name is None:
        return _identifier(stem, "model")
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, got {name!r:.200}")
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError(f"name must be an ASCII letter, and then letters, digits or underscores, got {name!r:.200}")
    return name


def field_names(texts: Sequence[str]) -> list[str]:
    """A different identifier for each, in lower case since most macros are not. A text that is one keeps it."""
    wanted = [_identifier(text, "column").lower() for text in texts]
    wanted = [f"{name}_" if _RESERVED.fullmatch(name) else name for name in wanted]
    owners = {name: i for i, name in reversed(list(enumerate(wanted)))}
    owners |= {name: i for i, name in reversed(list(enumerate(wanted))) if name == texts[i]}
    names, tries = [], Counter[str]()
    for i, first_choice in enumerate(wanted):
        name = first_choice
        while owners.setdefault(name, i) != i:
            tries[first_choice] += 1
            name = f"{first_choice.rstrip('_')}_{tries[first_choice] + 1}"
        names.append(name)
    return names


def can_be_included(file_name: str) -> bool:
    """`#include` has no escapes."""
    return bool(re.fullmatch("[A-Za-z0-9_ .+-]+", file_name))


def quoted(text: str) -> str:
    """The text for a comment, in Python's notation. It cannot end the comment, start another or hold a trigraph."""
    escaped = re.sub(r"\*(?=/)|(?<=/)\*|(?<=\?)\?", lambda mark: f"\\x{ord(mark[0]):x}", ascii(text[:_QUOTED]))
    return escaped + "..." * (len(text) > _QUOTED)


def encoded(text: str) -> bytes:
    """UTF-8, but with NUL as C0 80, as Java and Tcl have it, so that it does not end a C string."""
    return text.encode("utf-8", "surrogatepass").replace(b"\0", b"\xc0\x80")
