"""The CPU that Numba compiles for, and the tile sizes that follow from its registers."""

from llvmlite import binding
from numba import config


def _host_features() -> str:
    """As Numba finds them."""
    try:
        features = binding.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on this system
        return ""
    if not config.ENABLE_AVX:
        features.update({name: False for name in features if name.startswith("avx")})
    return features.flatten()


CPU_NAME: str = config.CPU_NAME or binding.get_host_cpu_name()
CPU_FEATURES: str = _host_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_FEATURES = CPU_FEATURES.split(",")

# The process's architecture need not be the machine's: x86-64 Python also runs on Windows for ARM.
TRIPLE: str = binding.get_process_triple()
IS_X86 = TRIPLE.startswith("x86_64")
IS_ARM = TRIPLE.startswith(("aarch64", "arm64"))

CACHE_LINE = 64  # bytes
VECTOR_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
_REGISTERS = 32 if VECTOR_BYTES == 64 or IS_ARM else 16
# A tile keeps one register for the broadcast factor and, without fused multiply-add, one for a product.
_RESERVED = 1 if IS_ARM or VECTOR_BYTES == 64 or "+fma" in _FEATURES else 2

HAS_BFLOAT16 = VECTOR_BYTES == 64 and "+avx512bf16" in _FEATURES
# `vdpbf16ps` does twice the work of an FMA in the same time on Zen 4 and 5, but half of it on Sapphire Rapids.
GAINS_FROM_BFLOAT16 = HAS_BFLOAT16 and CPU_NAME.startswith("znver")

# The usual width of a dense tile, in vectors. A narrow remainder may join the last tile as one more.
TILE_VECTORS = _REGISTERS // 8
# The tallest tile of each width. Beyond eight rows, their addresses no longer fit in registers.
TILE_ROWS = (0, *(min(8, (_REGISTERS - _RESERVED) // width - 1) for width in range(1, TILE_VECTORS + 2)))
# The usual and the widest strip of one row that the sparse kernels hold in registers, in vectors.
STRIP_VECTORS, WIDEST_STRIP = 8, 13
