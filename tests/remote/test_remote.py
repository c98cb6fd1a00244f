"""Runs $CKPTVIEW_CLI against server.py. It needs only Python and the openssl program."""

import gzip
import json
import os
import random
import shutil
import ssl
import struct
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from server import KEY_ID, SECRET, TOKEN, Server

TOP = Path(__file__).resolve().parents[2]
FIXTURES = TOP / "tests/fixtures/files"
SHARDS = "llama_shards"
ODD_NAME = "epoch=1 a+b&é.pt"


def write_safetensors(path, tensors):
    header, end = {}, 0
    for name, data in tensors.items():
        header[name] = {"dtype": "U8", "shape": [len(data)], "data_offsets": [end, end + len(data)]}
        end += len(data)
    text = json.dumps(header).encode()
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(struct.pack("<Q", len(text)) + text + b"".join(tensors.values()))


def write_shards(folder, contents):
    names = {
        f"w{i}.weight": f"model-{i + 1:05}-of-{len(contents):05}.safetensors" for i in range(len(contents))
    }
    for (name, file), data in zip(names.items(), contents, strict=True):
        write_safetensors(folder / file, {name: data})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": names}))


class Remote(unittest.TestCase):
    maxDiff = 2000

    @classmethod
    def setUpClass(cls):
        cls.root = root = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, root)
        shutil.copytree(FIXTURES / "layouts" / SHARDS, root / SHARDS)
        shutil.copytree(FIXTURES / "layouts/trainer_bert", root / "trainer")
        shutil.copytree(TOP / "resources/sample/diverged", root / "run")
        shutil.copy(FIXTURES / "pytorch/layers.pt", root / ODD_NAME)
        (root / "adamw.pt").write_bytes(gzip.decompress((FIXTURES / "layouts/adamw_400.pt.gz").read_bytes()))
        noise = random.Random(0).randbytes
        write_safetensors(root / "large/w.safetensors", {f"w{i}": noise(3_000_001) for i in range(4)})
        write_safetensors(root / "small.safetensors", {"w": noise(300_000)})
        same = noise(1_000_000)
        write_shards(root / "v1", [same, b"\1\2"])
        write_shards(root / "v2", [same, b"\1\3"])
        cls.server, cls.other = Server(root), Server(root)
        cls.small = f"{cls.server.url}/files/small.safetensors"

    def setUp(self):
        self.server.reset()
        self.other.reset()

    def cli(self, *arguments, **changes):
        environment = {"HOME": str(self.root), **self.server.environment(), **changes}
        command = [os.environ["CKPTVIEW_CLI"], *map(str, arguments)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
        self.assertNotIn("sesame", (done.stdout + done.stderr).lower())
        return done

    def assert_as_local(self, command, base, name, *flags, **changes):
        local = self.cli(command, self.root / name, "--json", *flags)
        remote = self.cli(command, f"{base}/{name}", "--json", *flags, **changes)
        self.assertLess(local.returncode, 2, local.stderr)
        self.assertEqual(remote.returncode, local.returncode, remote.stderr)
        self.assertEqual(remote.stdout.replace(base, str(self.root)), local.stdout)
        return remote

    def assert_refused(self, location, cause, command="check", **changes):
        done = self.cli(command, location, **changes)
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        self.assertIn(location.split("?")[0], done.stderr)
        self.assertIn(cause, done.stderr)

    def test_every_kind_of_location_gives_the_local_answer(self):
        files = [("check", ODD_NAME), ("tensors", f"{SHARDS}/model.safetensors.index.json", "--stats")]
        folders = [("info", "trainer"), ("check", SHARDS), ("run", "run", "--no-cache")]
        for base in f"{self.server.url}/files", "hf://owner/name", "s3://bucket":
            for command, name, *flags in files + folders * (not base.startswith("http")):
                with self.subTest(base=base, command=command, name=name):
                    self.assert_as_local(command, base, name, *flags)

    def test_a_scan_says_what_it_fetches_and_fetches_it_once(self):
        done = self.assert_as_local("tensors", "s3://bucket", "large/w.safetensors", "--stats")
        self.assertIn("12,000,004 bytes", done.stderr)
        self.assertLess(self.server.sent_bytes, 13_000_000)
        self.assertLess(len(self.server.requests), 30)

    def test_one_tensor_is_fetched_alone(self):
        self.assert_as_local("values", "s3://bucket", "large/w.safetensors", "w2")
        self.assertLess(self.server.sent_bytes, 100_000)

    def test_opening_takes_few_round_trips(self):
        write_shards(self.root / "many", [bytes(20_000)] * 600)
        self.server.latency = float(os.environ.get("LATENCY", "0.02"))
        for name, budget in (
            ("large/w.safetensors", 10),
            ("adamw.pt", 30),
            ("many/model.safetensors.index.json", 100),
        ):
            self.server.requests, self.server.sent_bytes = [], 0
            self.assert_as_local("info", f"{self.server.url}/files", name)
            print(f"{name}: {self.server.round_trips()} round trips, {self.server.sent_bytes} bytes")
            self.assertLessEqual(self.server.round_trips(), budget)
            self.assertLess(self.server.sent_bytes, 4_000_000)

    def test_files_with_one_hash_are_not_fetched_for_a_diff(self):
        revisions = "hf://owner/name@v1", f"{self.server.url}/owner/name/tree/v2"
        rows = json.loads(self.cli("diff", *revisions, "--json").stdout)["tensors"]
        self.assertEqual([row["status"] for row in rows], ["identical", "changed"])
        self.assertLess(self.server.sent_bytes, 200_000)
        self.assertEqual(self.cli("diff", *revisions, "--fetch-all").returncode, 1)
        self.assertGreater(self.server.sent_bytes, 2_000_000)

    def test_addresses_that_differ_only_in_their_query_are_two_files(self):
        file = "model-00002-of-00002.safetensors"
        self.server.fault = lambda r: r.send_file(self.root / r.query.get("sesame", "v1") / file)
        for first, second in ("?sesame=v1", "?sesame=v2"), ("?sesame=v2", ""):
            self.assertEqual(self.cli("diff", self.small + first, self.small + second).returncode, 1)

    def test_passing_faults_end_in_the_right_answer(self):
        faults = {
            "drop": lambda r: r.number % 2 and r.hang_up(),
            "503": lambda r: r.number % 2 and r.answer(503),
            "stall": lambda r: r.number == 2 and (time.sleep(1) or r.hang_up()),
            "short": lambda r: r.number % 2 and r.answer(206, b"abc", Content_Length=99) and r.hang_up(),
            "no ranges": lambda r: r.answer(200, r.file.read_bytes()),
            "range with 200": lambda r: r.send_file(r.file, status=200),
            "less than asked": lambda r: r.send_file(r.file, most=50_000),
        }
        for name, fault in faults.items():
            with self.subTest(name):
                self.server.requests, self.server.fault = [], fault
                base = f"{self.server.url}/files"
                self.assert_as_local("tensors", base, "small.safetensors", "--stats", CKPTVIEW_TIMEOUT="0.5")

    def test_retry_after_is_honoured(self):
        self.server.fault = lambda r: r.number == 1 and r.answer(429, Retry_After=1)
        self.assertEqual(self.cli("info", self.small).returncode, 0)
        self.assertGreaterEqual(self.server.requests[1][2][0] - self.server.requests[0][2][1], 1)

    def test_lasting_faults_are_named_and_are_no_damage(self):
        faults = {
            "was lost": lambda r: r.hang_up(),
            "answered 500": lambda r: r.answer(500),
            "asks us to wait": lambda r: r.answer(429, Retry_After=9999),
            "sent nothing": lambda r: time.sleep(1) or r.hang_up(),
            "where it promised": lambda r: r.answer(206, b"abc", Content_Range="bytes 0-9/10"),
            "ignores range": lambda r: r.answer(200, b"abc", Content_Length=1 << 40),
            "has expired": lambda r: r.answer(403, b"Request has expired: sesame"),
            "not HTTP": lambda r: r.answer(302, Location=f"file://{r.file}"),
            "without end": lambda r: r.answer(302, Location=r.path),
        }
        index = f"{self.server.url}/files/{SHARDS}/model.safetensors.index.json"
        for cause, fault in faults.items():
            # Once the file is open, and while a shard is being opened.
            for location in self.small, index:
                with self.subTest(cause, location=location):
                    self.server.requests = []
                    self.server.fault = lambda r, fault=fault: r.number > 1 and fault(r)
                    self.assert_refused(f"{location}?Signature=sesame", cause, CKPTVIEW_TIMEOUT="0.3")

    def test_a_log_that_cannot_be_fetched_is_no_fault_of_the_run(self):
        self.server.fault = lambda r: r.file.is_file() and r.file.suffix != ".pth" and r.answer(403)
        self.assert_refused("s3://bucket/run", "denied", command="run")

    def test_a_replaced_file_is_noticed(self):
        self.server.fault = lambda r: r.number == 2 and os.utime(r.file, (1, 1))
        self.assert_refused(self.small, "changed on the server")

    def test_what_is_missing_is_said_to_be(self):
        for location in f"{self.small}x", "s3://bucket/x", "hf://owner/name/x", "hf://owner/name@x":
            self.assert_refused(location, "no such")

    def test_wrong_and_absent_keys_are_told_apart(self):
        self.assert_refused(f"s3://bucket/{SHARDS}", "keys are wrong", AWS_SECRET_ACCESS_KEY="sesame2")
        self.assert_refused("s3://bucket/run", "no keys were found", command="run", AWS_ACCESS_KEY_ID="")
        self.assertIsNone(self.server.requests[-1][1]["Authorization"])
        self.assert_refused("hf://owner/name", "token is wrong", HF_TOKEN="sesame2")
        self.assert_refused("hf://owner/name", "set HF_TOKEN", HF_TOKEN="")

    def test_keys_are_found_in_the_usual_files(self):
        home = self.root / "home"
        (home / ".aws").mkdir(parents=True)
        (home / ".aws/credentials").write_text(
            f"[lab]\naws_access_key_id = {KEY_ID}\naws_secret_access_key={SECRET}"
        )
        (home / ".aws/config").write_text(
            f"[profile lab]\nregion = eu-north-1\nendpoint_url = {self.server.url}/\n"
        )
        (home / "token").write_text(TOKEN + "\n")
        lacking = {"HOME": str(home), "AWS_ACCESS_KEY_ID": "", "HF_TOKEN": ""}
        self.assert_as_local("info", "s3://bucket", SHARDS, AWS_PROFILE="lab", **lacking)
        self.assertIn("/eu-north-1/", self.server.requests[-1][1]["Authorization"])
        self.assert_as_local("info", "hf://owner/name", SHARDS, HF_HOME=str(home), **lacking)

    def test_credentials_do_not_follow_a_redirect_whose_signature_is_renewed(self):
        self.server.mirror = self.other
        self.other.fault = lambda r: r.number == 2 and r.answer(403)
        self.assert_as_local("check", "hf://owner/name", "small.safetensors")
        self.server.fault = lambda r: r.answer(307, Location=f"{self.other.url}/files/small.safetensors")
        self.assert_as_local("check", "s3://bucket", "small.safetensors", AWS_SESSION_TOKEN="sesame")
        self.assertEqual(self.cli("info", self.small.replace("//", "//me:sesame@")).returncode, 0)
        self.assertIn("Basic", self.server.requests[-1][1]["Authorization"])
        for _, headers, _ in self.other.requests:
            self.assertEqual(set(headers), {"Host", "Range", "User-Agent", "Accept", "Accept-Encoding"})

    def test_a_host_that_an_index_names_is_not_contacted(self):
        index = self.root / "elsewhere.index.json"
        index.write_text(json.dumps({"weight_map": {"w": f"{self.other.url}/files/small.safetensors"}}))
        for location in index, f"{self.server.url}/files/{index.name}":
            self.assertIn("missing", self.cli("check", location).stdout)
        self.assertEqual(self.other.requests, [])

    def test_certificates_are_verified(self):
        key, certificate = self.root / "key.pem", self.root / "certificate.pem"
        making = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
        making += f" -addext subjectAltName=IP:127.0.0.1 -keyout {key} -out {certificate}"
        subprocess.run(making.split(), check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        secure = Server(self.root, tls)
        location = f"{secure.url}/files/small.safetensors"
        self.assert_refused(location, "certificate")
        self.assert_as_local(
            "check", f"{secure.url}/files", "small.safetensors", SSL_CERT_FILE=str(certificate)
        )
        secure.fault = lambda r: r.answer(302, Location=self.small)
        self.assert_refused(location, "plain HTTP", SSL_CERT_FILE=str(certificate))


if __name__ == "__main__":
    unittest.main()
