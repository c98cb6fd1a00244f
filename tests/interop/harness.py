"""What the checks in this folder share. The first argument of each is the path of ckptview-cli."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CLI = str(Path(sys.argv[1]).resolve())


def run(*command, status=0, stdin=None):
    done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8")
    if done.returncode != status:
        sys.exit(f"{command} ended with {done.returncode}, not {status}:\n{done.stdout}{done.stderr}")
    return done.stdout


def expect(what, actual, expected):
    if actual != expected:
        sys.exit(f"FAILED: {what}: got {actual!r}, expected {expected!r}")
    print(f"ok  {what}", flush=True)
