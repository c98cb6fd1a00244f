"""OpenSSH's real server on loopback, behind a line that can be slow, stall or break."""

import contextlib
import os
import queue
import shlex
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path


class Sshd:
    """Each connection gets an sshd of its own, as from inetd, with keys and settings from `folder` alone."""

    def __init__(self, folder: Path, latency: float = 0) -> None:
        self.latency = latency
        self.reset()
        self.program = shutil.which("sshd", path=os.environ.get("PATH", "") + ":/usr/sbin")
        if self.program is None:
            raise RuntimeError("sshd is not installed")
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.folder = folder
        self.write_settings()
        threading.Thread(target=self.accept, daemon=True).start()

    def reset(self) -> None:
        self.connections = self.sent_bytes = 0
        # After this many bytes from the host, the line is cut, or with `stalls` falls silent.
        self.fails_after = float("inf")
        self.stalls = False

    def write_settings(self) -> None:
        folder = self.folder
        folder.mkdir(parents=True, exist_ok=True)
        for name in "host_key", "user_key":
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
        (folder / "known_hosts").write_text("loopback " + (folder / "host_key.pub").read_text())
        (folder / "sshd_config").write_text(
            f'HostKey "{folder}/host_key"\nAuthorizedKeysFile "{folder}/user_key.pub"\nStrictModes no\n'
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f'SetEnv "HOME={folder.parent}" "PATH={folder.parent}/bin:/usr/bin:/bin"\n'
            # Without PAM, an account that has no password counts as locked.
            f"UsePAM {'yes' if os.geteuid() == 0 else 'no'}\nKexAlgorithms curve25519-sha256\n"
        )
        (folder / "config").write_text(
            f"Host node\n  Port {self.port}\n  RequestTTY force\n  RemoteCommand exec sh\n"
            f'Host *\n  HostName 127.0.0.1\n  HostKeyAlias loopback\n  IdentityFile "{folder}/user_key"\n'
            f'  UserKnownHostsFile "{folder}/known_hosts"\n  IdentitiesOnly yes\n  BatchMode yes\n'
        )

    def environment(self, cli: Path | str) -> dict[str, str]:
        """With it, the host `node` is this server."""
        return {
            "CKPTVIEW_SSH": shlex.join(["ssh", "-F", str(self.folder / "config")]),
            "CKPTVIEW_REMOTE_COMMAND": shlex.quote(str(cli)),
        }

    def accept(self) -> None:
        while True:
            client, _ = self.listener.accept()
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.connections += 1
            ours, theirs = socket.socketpair()
            command = [self.program, "-i", "-q", "-f", self.folder / "sshd_config"]
            with theirs:
                daemon = subprocess.Popen(command, stdin=theirs, stdout=theirs)
            threading.Thread(target=self.carry, args=(client, ours, daemon), daemon=True).start()

    def carry(self, client: socket.socket, server: socket.socket, daemon: subprocess.Popen) -> None:
        # TCP's own handshake.
        time.sleep(self.latency)
        with client, server:
            upward = threading.Thread(target=self.relay, args=(client, server, False), daemon=True)
            upward.start()
            self.relay(server, client, True)
            upward.join()
        daemon.wait()

    def relay(self, source: socket.socket, target: socket.socket, is_from_host: bool) -> None:
        on_the_way: queue.Queue[tuple[float, bytes]] = queue.Queue()

        def deliver() -> None:
            with contextlib.suppress(OSError):
                for due, piece in iter(on_the_way.get, None):
                    time.sleep(max(0, due - time.monotonic()))
                    target.sendall(piece)
                target.shutdown(socket.SHUT_RDWR)

        carrier = threading.Thread(target=deliver, daemon=True)
        carrier.start()
        with contextlib.suppress(OSError):
            while piece := source.recv(1 << 16):
                self.sent_bytes += len(piece) * is_from_host
                if self.sent_bytes <= self.fails_after or not is_from_host:
                    on_the_way.put((time.monotonic() + self.latency / 2, piece))
                elif not self.stalls:
                    break
        on_the_way.put(None)
        carrier.join()
