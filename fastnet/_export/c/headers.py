"""Where a model's header goes, and the files that it must neither replace nor hide."""

import re
from pathlib import Path

from ..._files import require_writable

_OWN_START = re.compile(rb'/\* The model "\w+", exported by fastnet\b')  # of templates/header.h, in every release
# Those of ISO C, POSIX, glibc, musl, newlib, GCC, macOS and Windows. The code may be compiled on any system.
_SYSTEM_HEADERS = re.compile(
    r"""
    assert|complex|ctype|errno|fenv|float|inttypes|iso646|limits|locale|math|setjmp|signal|string|tgmath|threads|time
    |std(align|arg|atomic|bit|bool|ckdint|countof|def|fix|int|io|lib|noreturn)|uchar|wchar|wctype
    |aio|cpio|devctl|dirent|dlfcn|endian|fcntl|fmtmsg|fnmatch|ftw|glob|grp|iconv|langinfo|libgen|libintl|monetary|mqueue
    |ndbm|netdb|nl_types|poll|pthread|pwd|regex|sched|search|semaphore|spawn|strings|stropts|syslog|tar|termios|ulimit
    |unistd|utime|utmpx|wordexp
    |a\.out|aliases|alloca|ar|argp|argz|byteswap|crypt|elf|envz|err|error|execinfo|features|features-time64|fpu_control
    |fstab|fts|gconv|getopt|gnu-versions|gshadow|ieee754|ifaddrs|lastlog|link|malloc|mcheck|memory|mntent|nss|obstack
    |paths|printf|proc_service|pty|re_comp|regexp|resolv|sgtty|shadow|stab|stdc-predef|stdio_ext|syscall|sysexits|termio
    |thread_db|ttyent|ucontext|utmp|values|wait|xlocale
    |_ansi|_newlib_version|_syslist|fastmath|ieeefp|newlib|picolibc|reent|ssp|unctrl
    |\w*intrin|arm_(acle|fp16|neon|sve)|cpuid|mm_malloc|mm3dnow|omp|openacc|quadmath|stdint-gcc|syslimits|unwind|varargs
    |_(ctype|stdio|stdlib|string|strings|time|types|wchar|wctype|xlocale)|availability(internal|macros|versions)?
    |gethostuuid|runetype|targetconditionals
    |_mingw|concurrencysal|conio|corecrt|corecrt_math|crtdbg|crtdefs|direct|io|process|sal|share|tchar|vadefs|vcruntime
    |windows|winsock2?
    """,
    re.VERBOSE | re.IGNORECASE,  # as are the file systems of macOS and Windows
)


def header_of(path: Path) -> Path:
    return path.with_suffix(".h")


def require_harmless_header(path: Path) -> None:
    """Refuse a .c file whose header would replace someone else's, or be found in place of the system's."""
    header = header_of(path)
    if path.resolve() == header.resolve():
        raise ValueError(f"cannot write {path}: it is also its header, {header}")
    if _SYSTEM_HEADERS.fullmatch(header.stem):
        raise ValueError(
            f"cannot write {path}: its header would hide the system's <{header.name}> from a compiler that searches "
            f"that folder. Choose another file name, such as {path.stem}_model.c."
        )
    require_writable(header)
    if header.exists() and not (header.is_file() and _OWN_START.match(header.read_bytes())):
        raise ValueError(
            f"cannot write {path}: its header would replace {header}, which fastnet did not write. "
            "Choose another file name, or move that header."
        )
