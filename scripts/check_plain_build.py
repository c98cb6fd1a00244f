"""Has the compiler parse each source file by itself: check_plain_build.py BUILD_FOLDER [REGEX]

A unity build hides a missing include. Parsing finds it in two thirds of the time of compiling.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def parses(unit: dict[str, str]) -> bool:
    command = unit["command"] + " -fsyntax-only"
    done = subprocess.run(command, shell=True, cwd=unit["directory"], stderr=subprocess.PIPE, text=True)
    sys.stderr.write(done.stderr)
    return done.returncode == 0


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    wanted = re.compile(sys.argv[2] if len(sys.argv) > 2 else "")
    units = [
        unit
        for unit in json.loads((build / "compile_commands.json").read_text())
        # What the build generates does not exist yet.
        if wanted.search(unit["file"]) and not Path(unit["file"]).resolve().is_relative_to(build)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(parses, units)).count(False)
    if failures or not units:
        sys.exit(f"{failures} of {len(units)} files do not compile by themselves")


if __name__ == "__main__":
    main()
