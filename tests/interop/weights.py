"""Checks `convert`, the ONNX commands and `loader` against the real frameworks.

    weights.py CLI [WORD...]

Runs where torch is installed; `run` sets CKPTVIEW_MINDSPORE_PYTHON and CKPTVIEW_TENSORFLOW_PYTHON.
With WORDs, only the checks whose names hold one of them run. Two models come from the Hugging Face Hub.
"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

import weights_convert
import weights_loaders
import weights_onnx
import weights_resume
from harness import CLI


def main():
    # The loading code calls ckptview-cli by name.
    os.environ["PATH"] = f"{Path(CLI).parent}{os.pathsep}{os.environ['PATH']}"
    for module in (weights_convert, weights_onnx, weights_resume, weights_loaders):
        for name, check in vars(module).items():
            if name.startswith("check_") and any(word in name for word in sys.argv[2:] or [""]):
                with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                    check()


if __name__ == "__main__":
    main()
