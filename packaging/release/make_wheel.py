"""Writes the wheel, and prints its path: make_wheel.py VERSION ARCHITECTURE PROGRAM LICENCES OUT_FOLDER"""

import base64
import hashlib
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# The program is static, so it asks nothing of the C library. Old versions of pip know only the second.
PLATFORMS = ("manylinux_2_17", "manylinux2014", "musllinux_1_1")
METADATA = """\
Metadata-Version: 2.1
Name: ckptview
Version: {version}
Summary: Inspect, check, compare and convert machine-learning checkpoints, without running code from them
License: MIT; the libraries in the program are under their own licences
Requires-Python: >=3.7

Installs the command ckptview-cli, which needs no Python to run, and the module ckptview_trace.
"""


def record_of(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def main() -> None:
    version, architecture, program, licences, folder = sys.argv[1:]
    platforms = [f"{platform}_{architecture}" for platform in PLATFORMS]
    tags = "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
    script = f"ckptview-{version}.data/scripts/ckptview-cli"
    info = f"ckptview-{version}.dist-info"
    files = {
        "ckptview_trace.py": (ROOT / "resources/python/ckptview_trace.py").read_bytes(),
        script: Path(program).read_bytes(),
        **{f"{info}/licenses/{path.name}": path.read_bytes() for path in sorted(Path(licences).iterdir())},
        f"{info}/METADATA": METADATA.format(version=version).encode(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: ckptview\nRoot-Is-Purelib: false\n{tags}".encode(),
    }
    record = "".join(record_of(name, data) for name, data in files.items()) + f"{info}/RECORD,,\n"
    files[f"{info}/RECORD"] = record.encode()

    path = Path(folder, f"ckptview-{version}-py3-none-{'.'.join(platforms)}.whl")
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name == script else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    print(path)


if __name__ == "__main__":
    main()
