"""Stepping in where the kernels are found and loaded."""

from contextlib import contextmanager
from unittest.mock import patch

from fastnet.kernels.jit import cache, linker


@contextmanager
def before_each_load(function):
    """`function()` is called wherever kernels might be compiled."""

    def preceded(load):
        def call_and_load(*arguments):
            function()
            return load(*arguments)

        return call_and_load

    with patch.multiple(linker, call=preceded(linker.call), address=preceded(linker.address)):
        yield


def as_if_compiling(function):
    """Call `function()` in the place of the compiler."""
    linker._compiling(function, None)


def after_each_compile(function):
    """A context in which `function()` is called when a kernel has been compiled, with the compiler still locked."""
    compiler = linker._backend()[1]
    compile_kernel = compiler.compile

    def compile_and_call(*arguments):
        code = compile_kernel(*arguments)
        function()
        return code

    return patch.object(compiler, "compile", compile_and_call)


def loaded_kernels():
    """The symbols of all that this process has compiled or taken from the cache."""
    return sorted(linker._linked)


def failing_to_find_the_cache(error):
    return patch.object(cache, "folder", side_effect=error)


def failing_to_serialise(error):
    return patch.object(linker._backend()[0], "dumps", side_effect=error)
