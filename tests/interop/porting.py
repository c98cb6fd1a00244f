"""Ports example/ from torch to MindTorch and MindSpore for real, then plants two faults in each port.

    porting.py CLI

Runs where torch is installed; `run` sets CKPTVIEW_MINDTORCH_PYTHON and CKPTVIEW_MINDSPORE_PYTHON.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from harness import CLI, ROOT, expect, run

HELPER = ROOT / "resources/python/ckptview_trace.py"
MINDTORCH = os.environ["CKPTVIEW_MINDTORCH_PYTHON"]
MINDSPORE = os.environ["CKPTVIEW_MINDSPORE_PYTHON"]
# The text to replace, its replacement, and the record at which the comparison must stop.
FAULTS = {
    "wrong epsilon": ("eps=1e-5", "eps=1e-3", "features.1:output"),
    "wrong activation between layers": (".relu(self.embed", ".gelu(self.embed", "refine:input"),
}


def compare(trace, status):
    return json.loads(run(CLI, "diff", "torch.safetensors", trace, "--json", status=status))


def check_imports():
    """Ports net.py, and leaves the data loader and the scripts around it on torch."""
    command = [CLI, "port-imports", ".", "--exclude", "data.py", "--exclude", "run_torch.py"]
    shutil.copytree(".", "../patched")
    run("patch", "-p1", "-d", "../patched", stdin=run(*command))
    run(*command, "--write")
    expect(
        "--write does what the diff says", Path("net.py").read_text(), Path("../patched/net.py").read_text()
    )
    expect("a second run changes nothing", run(*command), "")


def check_every_listed_module():
    names = (ROOT / "resources/mindtorch/modules.txt").read_text().splitlines()
    imports = "".join(f"import {name}\n" for name in names if name.startswith("torch"))
    Path("everything.py").write_text(f"import mindtorch_shim\n{imports}print(torch.nn.functional.__name__)\n")
    run(CLI, "port-imports", "everything.py", "--write")
    bound = run(MINDTORCH, "everything.py").splitlines()[-1]
    expect("every listed module imports once ported", bound, "mindtorch.torch.nn.functional")

    Path("adapted.py").write_text(
        "import mindtorch_shim, msadapter.pytorch.nn\n"
        "from msadapter import pytorch\n"
        "print(msadapter.pytorch.nn is pytorch.nn)\n"
    )
    run(CLI, "port-imports", "adapted.py", "--from", "msadapter", "--write")
    expect("msadapter's names stay valid", run(MINDTORCH, "adapted.py").splitlines()[-1], "True")


def check_port(name, python, script, network):
    run(python, script, "port.safetensors")
    result = compare("port.safetensors", status=0)
    expect(f"{name} agrees with torch", result["first_divergent"], None)
    calls = [each for each in result["tensors"] if ":" in each["name"]]
    expect(
        f"{name} has torch's 21 inputs and outputs", sum(each["max_abs"] is not None for each in calls), 21
    )
    print(f"    largest difference {max(each['max_abs'] for each in calls):.1e}")

    source = network.read_text()
    for fault, (right, wrong, record) in FAULTS.items():
        network.write_text(source.replace(right, wrong))
        run(python, script, "faulty.safetensors")
        expect(
            f"{name}, {fault}: found at {record}", compare("faulty.safetensors", 1)["first_divergent"], record
        )
    network.write_text(source)


def main():
    # A planted fault keeps the file's size, so a cached compilation could hide it.
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        ignore = shutil.ignore_patterns("__pycache__")
        os.chdir(shutil.copytree(ROOT / "tests/interop/example", Path(scratch) / "example", ignore=ignore))
        helper = run(CLI, "trace-helper")
        expect(
            "trace-helper prints the module",
            helper,
            (ROOT / "resources/python/ckptview_trace.py").read_text(),
        )
        Path("ckptview_trace.py").write_text(helper)

        run(sys.executable, "run_torch.py")
        run(CLI, "convert", "net.pth", "net.ckpt")
        run(CLI, "convert", "net.pth", "native.ckpt", "--names", "mindspore")
        check_imports()
        check_every_listed_module()
        check_port("MindTorch", MINDTORCH, "run_mindtorch.py", Path("net.py"))
        check_port("MindSpore", MINDSPORE, "run_native.py", Path("native_net.py"))
        os.chdir(ROOT)

    for python in (MINDTORCH, MINDSPORE):
        report = run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/python")
        print(f"ok  the helper's own tests: {report.splitlines()[-1]}")


if __name__ == "__main__":
    main()
