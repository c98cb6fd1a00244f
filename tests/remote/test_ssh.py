"""Runs $CKPTVIEW_CLI against itself, through a real ssh and sshd."""

import json
import os
import platform
import random
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from sshd import Sshd
from test_remote import FIXTURES, TOP, write_safetensors

CLI = Path(os.environ["CKPTVIEW_CLI"]).resolve()
ODD_NAME = "-a $(touch made) `b`;'c\"*?#%20é.pt"


class Ssh(unittest.TestCase):
    maxDiff = 2000

    @classmethod
    def setUpClass(cls):
        cls.root = root = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, root)
        shutil.copy(FIXTURES / "pytorch/layers.pt", root / ODD_NAME)
        noise = random.Random(0).randbytes
        for name in "a", "b":
            write_safetensors(root / f"{name}.safetensors", {f"w{i}": noise(1_000_000) for i in range(3)})
        cls.large = f"node:{root}/a.safetensors"
        cls.sshd = Sshd(root / "ssh")

    def setUp(self):
        self.sshd.reset()

    def cli(self, *arguments, **changes):
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.root),
            **self.sshd.environment(CLI),
            **changes,
        }
        return subprocess.run(
            [CLI, *map(str, arguments)],
            env=environment,
            cwd=self.root,
            capture_output=True,
            text=True,
            timeout=90,
        )

    def assert_as_local(self, *arguments, **changes):
        """Each Path among the arguments is read over ssh."""
        local = self.cli(*arguments)
        self.sshd.reset()
        remote = self.cli(
            *(f"node:{each}" if isinstance(each, Path) else each for each in arguments), **changes
        )
        self.assertEqual(remote.returncode, local.returncode, remote.stderr)
        self.assertEqual(remote.stdout.replace("ssh://node", ""), local.stdout)
        self.assertEqual(self.sshd.connections, 1)
        return remote

    def assert_refused(self, location, *causes, command=("check",), **changes):
        done = self.cli(*command, location, **changes)
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        for cause in causes:
            self.assertIn(cause, done.stderr)
        return done

    def script(self, text):
        path = self.root / "script"
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return str(path)

    def test_every_command_gives_the_local_answer(self):
        adapters, sample = FIXTURES / "adapters", TOP / "resources/sample"
        for arguments in (
            ("check", FIXTURES / "layouts/trainer_bert", "--json"),
            ("tensors", FIXTURES / "quantized/nf4", "--decoded", "--stats", "--json"),
            (
                "diff",
                adapters / "llama",
                adapters / "lora.merged.safetensors",
                "--adapter-a",
                adapters / "lora",
                "--json",
            ),
            ("info", sample / "healthy/epoch_3.pth", "--table", "adam_updates", "--csv"),
            ("run", sample / "diverged", "--no-cache", "--json"),
            ("runs", FIXTURES / "runs/sweep", "--no-cache", "--json"),
        ):
            with self.subTest(arguments[0]):
                self.assertLess(self.assert_as_local(*arguments).returncode, 2)

    def test_only_results_travel(self):
        done = self.assert_as_local(
            "diff", self.root / "a.safetensors", self.root / "b.safetensors", "--json"
        )
        self.assertEqual((done.returncode, done.stderr), (1, ""))
        self.assertLess(self.sshd.sent_bytes, 50_000)

    def test_a_comparison_across_machines_says_how_much_travels(self):
        done = self.cli("diff", "a.safetensors", self.large)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("3,000,000 bytes", done.stderr)
        self.assertLess(self.sshd.sent_bytes, 3_200_000)

    def test_a_path_stays_text(self):
        self.assertEqual(self.assert_as_local("check", self.root / ODD_NAME, "--json").returncode, 0)
        self.assertEqual(list(self.root.rglob("made")), [])

    def test_a_relative_path_is_under_the_home_folder_unless_it_is_here(self):
        def opened(location):
            return json.loads(self.cli("info", location, "--json").stdout)["files"][0]["file"]

        self.assertEqual(opened("node:a.safetensors"), "ssh://node/~/a.safetensors")
        (self.root / "node:b.safetensors").symlink_to("b.safetensors")
        self.assertEqual(opened("node:b.safetensors"), "node:b.safetensors")
        self.assertEqual(self.sshd.connections, 1)

    def test_a_name_is_never_an_option(self):
        ssh = self.script("touch started")
        for host in "-oProxyCommand=id", "-l@node", "me@-F", "a;b", "$(id)", "a b", "node:22x", "":
            self.assert_refused(f"ssh://{host}/a.pt", "no name of a host", CKPTVIEW_SSH=ssh)
        self.assertFalse((self.root / "started").exists())
        done = self.assert_refused("ssh://me:sesame@node/a.pt", "ssh://me@node", CKPTVIEW_SSH="false")
        self.assertNotIn("sesame", done.stderr)

    def test_what_fails_to_start_is_named(self):
        for command, cause in (
            ("no-such-program", "install ckptview-cli there"),
            ("echo ckptview-serve 999 7.0; cat >/dev/null; :", "7.0 speaks version 999"),
            ("echo A subcommand is required >&2; exit 2; :", "too old"),
        ):
            self.assert_refused(
                self.large, "ssh://node", cause, "CKPTVIEW_REMOTE_COMMAND", CKPTVIEW_REMOTE_COMMAND=command
            )
        self.assert_refused(f"no-such-user@{self.large}", "Permission denied")
        self.assert_refused(self.large, "cannot start no-such-ssh", CKPTVIEW_SSH="no-such-ssh -v")
        self.assert_refused(f"node:{self.root}/none.pt", "ssh://node", "none.pt", "No such file")

    def test_a_job_of_two_tasks_is_named(self):
        greet = f"'{CLI}' serve </dev/null"
        self.assert_refused(self.large, "more than once", CKPTVIEW_REMOTE_COMMAND=f"{greet}; {greet}; cat; :")

    def test_the_windows_copy_comes_after_a_command_and_before_the_path(self):
        version = self.cli("--version").stdout.split()[-1]
        copy = self.root / f".cache/ckptview/hosts/{version}/ckptview-cli-{platform.machine()}"
        on_path = self.root / "bin/ckptview-cli"
        for program in copy, on_path:
            program.parent.mkdir(parents=True)
            self.addCleanup(shutil.rmtree, program.parent)
        on_path.symlink_to(self.script("echo ckptview-serve 0 0.9; cat"))
        self.assert_refused(self.large, "0.9 speaks version 0", CKPTVIEW_REMOTE_COMMAND="")
        copy.symlink_to(CLI)
        self.assert_as_local("info", self.root / "a.safetensors", "--json", CKPTVIEW_REMOTE_COMMAND="")
        self.assert_refused(self.large, "0.9 speaks version 0", CKPTVIEW_REMOTE_COMMAND="ckptview-cli")

    def test_a_login_script_may_chatter(self):
        command = f"printf 'Welcome\\nno line feed'; '{CLI}'"
        self.assert_as_local("info", self.root / "a.safetensors", "--json", CKPTVIEW_REMOTE_COMMAND=command)

    def test_a_broken_line_is_no_damage(self):
        for stalls, after, cause in (
            (False, 1_000_000, "the connection was lost"),
            (True, 1_000_000, "has not answered"),
            (True, 0, "logging in has got nowhere"),
        ):
            self.sshd.reset()
            self.sshd.stalls, self.sshd.fails_after = stalls, after
            limit = {"CKPTVIEW_TIMEOUT": "2" if after else "0.2"} if stalls else {}
            self.assert_refused(self.large, "ssh://node", cause, command=("diff", "a.safetensors"), **limit)
            self.assertEqual(self.sshd.connections, 1)

    def test_the_program_on_the_host_ends_with_its_connection(self):
        command = self.script(f"'{CLI}' \"$@\"\necho $? > '{self.root}/status'")
        self.assertEqual(self.cli("info", self.large, CKPTVIEW_REMOTE_COMMAND=command).returncode, 0)
        status = self.root / "status"
        for _ in range(1000):
            if status.exists() and status.read_text():
                break
            time.sleep(0.01)
        self.assertEqual(status.read_text(), "0\n")


if __name__ == "__main__":
    unittest.main()
