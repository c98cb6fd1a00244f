"""Checks that dependencies run one way, and that the operating system is called from core/io alone."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LAYERS = [
    "core/io/",
    "core/model/",
    "core/conventions/",
    "core/numerics/",
    "core/formats/",
    "core/remote/",
    "core/logs/",
    "core/layouts/",
    "core/weights/",
    "core/analysis/",
    "core/convert/",
    "core/onnx/",
    "core/python/",
    "core/report/",
    "core/host/",
    "ui/",
    "app/",
]
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
SYSTEM = re.compile(
    r"(sys|linux)/.*|filesystem|fstream|csignal"
    r"|(dirent|dlfcn|fcntl|fnmatch|glob|poll|pthread|pwd|sched|signal|spawn|termios|unistd|windows)\.h"
)
SLOW_TO_COMPILE = re.compile(r"nlohmann/json\.hpp|(hwy|CLI)/.*")


def layer_of(path: str) -> int:
    return next((rank for rank, layer in enumerate(LAYERS) if path.startswith(layer)), -1)


def faults_of_include(source: str, header: str, is_ours: bool) -> Iterator[str]:
    if is_ours and not header.endswith(".moc") and layer_of(header) < 0:
        yield "name our headers from the top of the project"
    if is_ours and layer_of(header) > layer_of(source):
        yield f"{LAYERS[layer_of(source)]} may not depend on {LAYERS[layer_of(header)]}"
    if source.startswith(("core/", "app/cli/")) and header.startswith(("Q", "ui/")):
        yield "the core and the command line do not use Qt"
    if SYSTEM.fullmatch(header) and not source.startswith("core/io/"):
        yield "only core/io calls the operating system"
    if SLOW_TO_COMPILE.fullmatch(header) and source.endswith(".h"):
        yield "this library is slow to compile, and stays out of headers"


def faults_of_file(path: Path) -> Iterator[str]:
    source = path.relative_to(ROOT).as_posix()
    if layer_of(source) < 0:
        yield f"{source}: its folder is in no layer"
        return
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if match := INCLUDE.match(line):
            for fault in faults_of_include(source, match[2], is_ours=match[1] == '"'):
                yield f"{source}:{number}: {match[2]}: {fault}"


def main() -> None:
    paths = [path for top in ("core", "ui", "app") for path in sorted((ROOT / top).rglob("*"))]
    faults = [fault for path in paths if path.suffix in (".cpp", ".h") for fault in faults_of_file(path)]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
