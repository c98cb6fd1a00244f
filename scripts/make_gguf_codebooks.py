"""Writes core/numerics/gguf_codebooks.cpp from the gguf package, which it needs."""

import textwrap
from importlib.metadata import distribution
from pathlib import Path

from gguf import quants

TARGET = Path(__file__).resolve().parents[1] / "core/numerics/gguf_codebooks.cpp"
GRIDS = {
    "Iq1": quants.IQ1_S,
    "Iq2Xxs": quants.IQ2_XXS,
    "Iq2Xs": quants.IQ2_XS,
    "Iq2S": quants.IQ2_S,
    "Iq3Xxs": quants.IQ3_XXS,
    "Iq3S": quants.IQ3_S,
}


def wrapped(numbers, indent: str) -> str:
    return textwrap.fill(
        ",".join(f" {n}" for n in numbers), 110, initial_indent=indent[1:], subsequent_indent=indent
    )


def grid_text(name: str, kind) -> str:
    """A row is 16 bits: each of its values as a position among the levels, the first in the lowest bits."""
    kind.init_grid()
    levels, (count, width) = list(kind.grid_map), kind.grid_shape
    rows = [
        sum(levels.index(value) << (16 // width * at) for at, value in enumerate(row))
        for row in kind.grid.reshape(count, width).astype(int).tolist()
    ]
    return (
        f"const Codebook<{count}, {width}> k{name}Grid({{{', '.join(map(str, levels))}}}, {{\n"
        f"{wrapped(rows, '    ')}}});\n"
    )


def main() -> None:
    package = distribution("gguf")
    licence = next(file for file in package.files if file.name == "LICENSE").read_text().strip()
    credit = (
        f"Written by scripts/make_gguf_codebooks.py. The numbers are those of the gguf package\n"
        f"{package.version} (https://github.com/ggml-org/llama.cpp), under its terms:\n\n{licence}"
    )
    levels = ", ".join(map(str, quants.IQ4_NL.kvalues))
    TARGET.write_text(
        "".join(f"// {line}".rstrip() + "\n" for line in credit.splitlines())
        + '\n#include "core/numerics/gguf_codebooks.h"\n\nnamespace ckptview {\n\n// clang-format off\n'
        + f"const std::array<float, 16> kIq4Levels = {{\n    {levels}}};\n\n"
        + "\n".join(grid_text(name, kind) for name, kind in GRIDS.items())
        + "// clang-format on\n\n} // namespace ckptview\n"
    )


if __name__ == "__main__":
    main()
