"""Prints modules.txt, from which port-imports knows what MindTorch offers.

Run it where mindtorch, torch and torchvision are installed. A module counts only if it really imports.
"""

import contextlib
import importlib
import importlib.util
import pkgutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/interop/example"))


def children(folders):
    return {child.name for child in pkgutil.iter_modules(folders)} - {"__main__"}


def visit(name, torch_folders):
    """Yields `name` and the modules below it, with a minus before those that torch alone has."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            module = importlib.import_module(f"mindtorch.{name}")
    except Exception:
        yield f"-{name}"
        return
    yield name
    own = children(getattr(module, "__path__", []))
    for child in sorted(own | children(torch_folders)):
        if child in own:
            yield from visit(f"{name}.{child}", [f"{folder}/{child}" for folder in torch_folders])
        elif not hasattr(module, child):
            yield f"-{name}.{child}"


def main():
    importlib.import_module("mindtorch_shim")
    mindtorch = importlib.import_module("mindtorch")
    print(f"# The modules under mindtorch {mindtorch.__version__}. Written by list_modules.py.")
    for name in sorted(children(mindtorch.__path__)):
        if name == "tools":  # Importing some of these redirects every later import of torch.
            tools = sorted(children([f"{mindtorch.__path__[0]}/tools"]))
            print("tools", *(f"tools.{tool}" for tool in tools), sep="\n")
            continue
        original = importlib.util.find_spec(name) if name.startswith("torch") else None
        print(*visit(name, original.submodule_search_locations if original else []), sep="\n")


if __name__ == "__main__":
    main()
