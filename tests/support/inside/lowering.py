"""Print the assembly of every kernel for a CPU that need not be this one, as JSON. Nothing is run.

Arguments: LLVM's triple, CPU and features, and the dtype.
"""

import json
import sys
from itertools import cycle, islice
from unittest.mock import patch

import numpy as np
from llvmlite import binding
from numba import config
from numba.core import codegen


def optimise_only(library, name):
    library._ensure_finalized()
    return 1


def every_kernel(dtype):
    """Each kernel but the one that starts threads, with each constant that it takes at least once."""
    from fastnet.kernels import activations, costs, softmax
    from fastnet.kernels.jit import declare, types
    from fastnet.kernels.products import bfloat16, emitter
    from fastnet.kernels.rows import nonzeros, read
    from fastnet.kernels.runtime import launch

    constants = [*activations.ACTIVATIONS.values(), *costs.COSTS, *read.ITEMS.values()]
    constants += [nonzeros.PLAIN, nonzeros.CODED, emitter.REALS]
    constants += [bfloat16.PAIRS] * (dtype == "float32")
    for function, role in list(declare.roles.items()):
        if function.__module__ == bfloat16.__name__ and dtype != "float32":
            continue
        if role in (declare.Role.KERNEL, declare.Role.ENTRY) and function is not launch.run_parallel:
            kinds = [hint for hint in types.hints_of(function).values() if types.is_kind(hint, types.Constant)]
            choices = [[each for each in constants if isinstance(each, kind)] for kind in kinds]
            if function is softmax.activate:
                choices = [[activations.SOFTMAX]]
            for variant in islice(zip(cycle([function]), *map(cycle, choices)), max(map(len, choices), default=1)):
                yield variant[0], variant[1:]


def main(triple, cpu, features, dtype):
    with (
        patch.object(binding, "get_process_triple", return_value=triple),
        patch.object(config, "CPU_FEATURES", features),
    ):
        from fastnet.kernels.jit import cache, linker

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple(triple).create_target_machine(cpu=cpu, features=features, opt=3)
    with (
        patch.multiple(codegen.JITCPUCodegen, _add_module=lambda *_: None, set_env=lambda *_: None),
        patch.multiple(
            codegen.JITCodeLibrary, _finalize_specific=lambda _: None, get_pointer_to_function=optimise_only
        ),
        patch.object(cache, "read", side_effect=FileNotFoundError),
        patch.object(cache, "write"),
    ):
        for kernel, constants in every_kernel(dtype):
            linker.address(kernel, np.dtype(dtype), *constants)

    assembly = {}
    for symbol, code in linker._linked.items():
        module = binding.parse_assembly(code.owner.library.get_llvm_str())
        module.triple, module.data_layout = triple, str(machine.target_data)
        assembly[symbol.removeprefix("fastnet.kernels.").removesuffix(f".{dtype}")] = machine.emit_assembly(module)
    json.dump(assembly, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
