"""Has the compiler parse each source file by itself: check_plain_build.py BUILD_FOLDER [REGEX]

A unity build hides a missing include. Parsing finds it without compiling, and most of the parsing is
saved by precompiled headers. A file gets one only if it includes that header anyway, so none hides a fault.
"""

import functools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The heaviest first.
CANDIDATES = (
    ("ui/look.h", "core/analysis/survey.h"),
    ("ui/look.h",),
    ("core/analysis/survey.h", "fmt/format.h"),
    ("core/analysis/survey.h",),
    ("core/model/checkpoint.h", "fmt/format.h"),
    ("core/model/checkpoint.h",),
    ("core/model/array.h", "fmt/format.h"),
    ("core/model/array.h",),
    ("fmt/format.h",),
)
FEWEST_SHARERS = 6

Flags = tuple[str, ...]
Group = tuple[Flags, tuple[str, ...]]


@functools.cache
def includes_of(path: Path) -> frozenset[str]:
    """All that a file includes, through the project's own headers."""
    names = set(re.findall(r'^#include ["<](.*?)[">]', path.read_text(), re.MULTILINE))
    for name in list(names):
        if name.endswith(".h") and (ROOT / name).is_file():
            names |= includes_of(ROOT / name)
    return frozenset(names)


def flags_of(unit: dict[str, str]) -> Flags:
    words = shlex.split(unit["command"])
    return tuple(words[: words.index("-o")])


def group_of(unit: dict[str, str]) -> Group:
    included = includes_of(Path(unit["file"]))
    return flags_of(unit), next((names for names in CANDIDATES if included.issuperset(names)), ())


def succeeds(command: list[str]) -> bool:
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    sys.stderr.write(done.stderr)
    return done.returncode == 0


def precompile(group: Group, header: Path) -> bool:
    flags, names = group
    header.write_text("".join(f"#include <{name}>\n" for name in names))
    return succeeds([*flags, "-x", "c++-header", str(header), "-o", f"{header}.gch"])


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    wanted = re.compile(sys.argv[2] if len(sys.argv) > 2 else "")
    groups = {
        unit["file"]: group_of(unit)
        for unit in json.loads((build / "compile_commands.json").read_text())
        # What the build generates does not exist yet.
        if wanted.search(unit["file"]) and not Path(unit["file"]).resolve().is_relative_to(build)
    }
    shared = [
        group for group, count in Counter(groups.values()).items() if group[1] and count >= FEWEST_SHARERS
    ]
    with (
        tempfile.TemporaryDirectory(dir=build) as folder,
        ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
    ):
        headers = {group: Path(folder, f"{index}.h") for index, group in enumerate(shared)}
        if not all(pool.map(precompile, headers, headers.values())):
            sys.exit("A header does not compile by itself")
        commands = [
            [
                *group[0],
                *(["-include", str(headers[group])] if group in headers else []),
                "-fsyntax-only",
                file,
            ]
            for file, group in groups.items()
        ]
        failures = list(pool.map(succeeds, commands)).count(False)
    if failures or not groups:
        sys.exit(f"{failures} of {len(groups)} files do not compile by themselves")


if __name__ == "__main__":
    main()
