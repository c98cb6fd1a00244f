"""An sshd whose home is a folder, for the window's tests. Each line of input gets the counts so far."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "remote"))
from sshd import Sshd

sshd = Sshd(Path(sys.argv[1]) / "ssh")
for _ in sys.stdin:
    print(json.dumps({"logins": sshd.connections, **sshd.environment("")}), flush=True)
