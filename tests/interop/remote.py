"""Reads from the hub, and from SeaweedFS on loopback. Its `weed` is on the PATH, or is $CKPTVIEW_WEED."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from urllib.parse import quote

from harness import CLI, ROOT, expect, run

MODEL = "timm/resnet18.a1_in1k"


def expect_as_local(command, location, copy, *flags):
    remote, local = (run(CLI, command, each, "--json", *flags) for each in (location, str(copy)))
    expect(f"{command} {location}", remote.replace(location, str(copy)), local)


def check_hub(folder):
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    for name in "model.safetensors", "config.json":
        urllib.request.urlretrieve(f"{endpoint}/{MODEL}/resolve/main/{name}", folder / name)
    copy = folder / "model.safetensors"
    expect_as_local("info", f"hf://{MODEL}/model.safetensors", copy)
    expect_as_local("tensors", f"https://huggingface.co/{MODEL}/blob/main/model.safetensors", copy, "--stats")
    rows = json.loads(run(CLI, "diff", f"hf://{MODEL}", str(copy), "--json"))["tensors"]
    expect("the repository equals its download", {row["status"] for row in rows}, {"identical"})


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def upload(url, file):
    request = urllib.request.Request(
        url, file.read_bytes(), {"Content-Type": "application/octet-stream"}, method="PUT"
    )
    for _ in range(120):
        try:
            return urllib.request.urlopen(request).close()
        except OSError:
            time.sleep(0.5)
    sys.exit(f"SeaweedFS did not take {url}")


def check_s3(folder, weed):
    files = folder / "files"
    shutil.copytree(ROOT / "tests/fixtures/files/layouts/llama_shards", files / "shards")
    shutil.copytree(ROOT / "resources/sample/healthy", files / "lr=0.1 a+b&c")
    # More than one page of a listing.
    for number in range(1010):
        (files / "shards" / f"a{number}.txt").write_text("note")
    keys = {"accessKey": "reader", "secretKey": "se/cret"}
    user = {"name": "reader", "credentials": [keys], "actions": ["Read", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        weed,
        "server",
        f"-dir={folder}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
    ]
    command += ["-master.volumeSizeLimitMB=64", "-s3", "-s3.port.iceberg=0", f"-s3.config={folder}/s3.json"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            for file in filter(Path.is_file, files.rglob("*")):
                name = quote(str(file.relative_to(files)))
                upload(f"http://127.0.0.1:{ports['filer.port']}/buckets/models/{name}", file)
            time.sleep(3)
            os.environ.update(
                AWS_ENDPOINT_URL_S3=f"http://127.0.0.1:{ports['s3.port']}", AWS_SESSION_TOKEN=""
            )
            os.environ.update(AWS_ACCESS_KEY_ID=keys["accessKey"], AWS_SECRET_ACCESS_KEY=keys["secretKey"])
            for command, name, *flags in (
                ("info", "shards"),
                ("check", "shards"),
                ("run", "lr=0.1 a+b&c", "--no-cache"),
            ):
                expect_as_local(command, f"s3://models/{name}", files / name, *flags)
            os.environ["AWS_SECRET_ACCESS_KEY"] = "wrong"
            done = subprocess.run([CLI, "info", "s3://models/shards"], capture_output=True, text=True)
            expect("a wrong key is named", "SignatureDoesNotMatch" in done.stderr, True)
        finally:
            server.kill()


with tempfile.TemporaryDirectory() as scratch:
    check_hub(Path(scratch))
if found := os.environ.get("CKPTVIEW_WEED") or shutil.which("weed"):
    with tempfile.TemporaryDirectory() as scratch:
        check_s3(Path(scratch), found)
else:
    print("S3 is skipped: it needs micromamba or SeaweedFS's weed on the PATH, or CKPTVIEW_WEED")
