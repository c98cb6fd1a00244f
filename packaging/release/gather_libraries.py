"""Copies a program's libraries out of conda, with their licences: gather_libraries.py ENVIRONMENT FOLDER

FOLDER holds bin/ckptview. All but glibc comes along, so that the host needs only a display and a font.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util))\.so\.\d")
PLUGINS = (
    "platforms/libqxcb.so",
    "platforms/libqoffscreen.so",
    "platforminputcontexts/libcomposeplatforminputcontextplugin.so",
    "platforminputcontexts/libibusplatforminputcontextplugin.so",
    "platformthemes/libqxdgdesktopportal.so",
)


def needs_of(path: Path) -> list[str]:
    names = subprocess.check_output(["patchelf", "--print-needed", path], text=True).split()
    return [name for name in names if not GLIBC.fullmatch(name)]


def with_system_paths(data: bytes, environment: Path) -> bytes:
    """conda wrote its folder into the libraries, as the place of the fonts' and the keyboard's settings."""
    folder = bytes(environment)

    def moved(match: re.Match[bytes]) -> bytes:
        text = match[0].replace(folder + b"/etc", b"/etc").replace(folder + b"/var", b"/var")
        return text.replace(folder, b"/usr").ljust(len(match[0]), b"\0")

    return re.sub(re.escape(folder) + b"[^\0]*", moved, data)


def copy_licences(environment: Path, copied: set[str], folder: Path) -> None:
    for record in sorted(environment.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if copied.isdisjoint(package["files"]):
            continue
        texts = sorted(Path(package["extracted_package_dir"], "info/licenses").rglob("*"))
        heading = f"{package['name']} {package['version']}, as conda-forge builds it: {package['license']}\n"
        parts = [heading, *(path.read_text(errors="replace") for path in texts if path.is_file())]
        (folder / f"{package['name']}.conda.txt").write_text("\n".join(parts))


def main() -> None:
    environment, folder = (Path(argument) for argument in sys.argv[1:])
    waiting = [f"lib/qt6/plugins/{name}" for name in PLUGINS]
    waiting += [f"lib/{name}" for name in needs_of(folder / "bin/ckptview")]
    copied: set[str] = set()
    while waiting:
        name = waiting.pop()
        if name not in copied:
            copied.add(name)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(with_system_paths((environment / name).read_bytes(), environment))
            shutil.copymode(environment / name, folder / name)
            waiting += [f"lib/{each}" for each in needs_of(folder / name)]
    copy_licences(environment, copied, folder / "licences")


if __name__ == "__main__":
    main()
