"""Compiling exported C, and running it on rows."""

import re
import shutil
import subprocess

import numpy as np
import pytest

from fastnet import c

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wshadow", "-Wconversion", "-Wdouble-promotion"]
C99 = ["gcc", "-std=c99"]
SANITIZED = [*C99, "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
CORTEX_M4 = ["arm-none-eabi-gcc", "-std=c99", "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]

_DTYPES = {"double": np.float64, "float": np.float32}
_NETWORK_MAIN = """\
    for (int row = 0; row < {rows}; row++) {{
        {input} inputs[{NAME}_INPUTS];
        {output} outputs[{NAME}_OUTPUTS];
        {real} slopes[{NAME}_OUTPUTS * {NAME}_INPUTS];
        if (fread(inputs, sizeof inputs, 1, stdin) != 1) return 1;
        {name}_predict(inputs, outputs);
        {name}_jacobian(inputs, slopes);
        for (int i = 0; i < {NAME}_OUTPUTS; i++) printf("%.17g ", (double)outputs[i]);
        for (int i = 0; i < {NAME}_OUTPUTS * {NAME}_INPUTS; i++) printf("%.17g ", (double)slopes[i]);
    }}
    puts("");
"""
# Each text gets a block of its very size, so that the address sanitizer sees a read past its end.
_TABLE_MAIN = """\
#include <stdio.h>
#include <stdlib.h>
#include "table.h"

void take(void *place, size_t size) {{ if (fread(place, 1, size, stdin) != size) exit(1); }}

const char *text(void) {{
    int size;
    take(&size, sizeof size);
    if (size < 0) return NULL;
    char *bytes = (char *)calloc((size_t)size + 1, 1);
    take(bytes, (size_t)size);
    return bytes;
}}

int main(void) {{
    for (int i = 0; i < {rows}; i++) {{
        table_row row = table_empty_row();
        double outputs[TABLE_OUTPUTS];
        {reads}
        printf("%d ", table_predict(&row, outputs));
        for (int j = 0; j < TABLE_OUTPUTS; j++) printf("%.17g ", outputs[j]);
        {frees}
    }}
    return 0;
}}
"""


def compile_in(folder, compiler, *arguments):
    if not shutil.which(compiler[0]):
        pytest.skip(f"needs {compiler[0]}")
    done = subprocess.run([*compiler, *STRICT, *arguments], cwd=folder, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr[:4000]


def assert_header_gives_true_sizes(folder, stem):
    """Against what GCC makes for a Cortex-M4: the constants' sections, and the frames of the deepest call."""
    header = (folder / f"{stem}.h").read_text()
    stack, constants = (int(each.replace(",", "")) for each in re.findall(r"([\d,]+) bytes", header)[:2])
    for level in "-Os", "-O3":
        compile_in(folder, CORTEX_M4, level, "-fcallgraph-info=su", "-c", f"{stem}.c")
        graph = (folder / f"{stem}.ci").read_text()
        frames = dict(re.findall(r'title: "([^"]+)" label: "[^"]*?(\d+) bytes', graph))
        calls = set(re.findall(r'sourcename: "([^"]+)" targetname: "([^"]+)"', graph))
        assert stack / 2 < max(_depth(name, frames, calls) for name in frames) <= stack
        sizes = subprocess.check_output(["arm-none-eabi-size", "-A", f"{stem}.o"], cwd=folder, text=True)
        assert sum(map(int, re.findall(r"\.rodata\S* +(\d+)", sizes))) == pytest.approx(constants, rel=0.01)


def _depth(function, frames, calls):
    below = [_depth(callee, frames, calls) for caller, callee in calls if caller == function]
    return int(frames.get(function, 0)) + max(below, default=0)


def output_of(folder, main, sources, compiler=C99, given=b""):
    """The bytes that a program prints."""
    (folder / "main.c").write_text(main, encoding="utf-8")
    compile_in(folder, compiler, "main.c", *sources, "-lm", "-o", "program")
    # The leak checker cannot run in every container, and the exported code allocates nothing.
    options = {"input": given, "env": {"ASAN_OPTIONS": "detect_leaks=0"}, "capture_output": True, "timeout": 60}
    done = subprocess.run([folder / "program"], **options)
    assert (done.returncode, done.stderr) == (0, b""), done.stderr.decode()[:4000]
    return done.stdout


def run_networks(folder, cases, compiler=C99):
    """The outputs and the Jacobians for each pair of a model and X, from one program that links them all."""
    includes, body, given = "#include <stdio.h>\n", "", b""
    for i, (model, X) in enumerate(cases):
        c.export(model, folder / f"m{i}.c")
        signatures = r"_predict\(const (?P<input>\w+) \*inputs, (?P<output>\w+) .* (?P<real>\w+) \*slopes"
        types = re.search(signatures, (folder / f"m{i}.h").read_text(), re.DOTALL).groupdict()
        includes += f'#include "m{i}.h"\n'
        body += _NETWORK_MAIN.format(name=f"m{i}", NAME=f"M{i}", rows=len(X), **types)
        given += X.astype(_DTYPES[types["input"]]).tobytes()
    main, sources = f"{includes}int main(void) {{\n{body}return 0;\n}}\n", [f"m{i}.c" for i in range(len(cases))]
    results = []
    for (_, X), line in zip(cases, output_of(folder, main, sources, compiler, given).splitlines(), strict=True):
        numbers = np.array(list(map(float, line.split()))).reshape(len(X), -1)
        outputs, slopes = np.split(numbers, [numbers.shape[1] // (1 + X.shape[1])], axis=1)
        results.append((outputs, slopes.reshape(len(X), -1, X.shape[1])))
    return results


def fields_in(header):
    """Each field's name in a table's struct, and whether it is text."""
    found = re.findall(r"^    (double |const char \*)(\w+);", header.read_text(), re.MULTILINE)
    return {name: kind != "double " for kind, name in found}


def in_c(text):
    return text if isinstance(text, bytes) else text.encode().replace(b"\0", b"\xc0\x80")


def run_table(folder, model, columns, compiler=SANITIZED):
    """What `predict` returns and stores for each row. `columns` has numbers or texts for some fields, by name."""
    c.export(model, folder / "table.c")
    is_text, rows, given = fields_in(folder / "table.h"), list(zip(*columns.values(), strict=True)), bytearray()
    for row in rows:
        for name, cell in zip(columns, row, strict=True):
            if not is_text[name]:
                given += np.float64(cell).tobytes()
            else:
                given += np.intc(-1).tobytes() if cell is None else np.intc(len(in_c(cell))).tobytes() + in_c(cell)
    reads = "".join(f"row.{name} = text();" if is_text[name] else f"take(&row.{name}, 8);" for name in columns)
    frees = "".join(f"free((void *)row.{name});" for name in columns if is_text[name])
    main = _TABLE_MAIN.format(rows=len(rows), reads=reads, frees=frees)
    numbers = np.array(list(map(float, output_of(folder, main, ["table.c"], compiler, bytes(given)).split())))
    numbers = numbers.reshape(len(rows), -1)
    return numbers[:, 0].astype(int), numbers[:, 1:]
