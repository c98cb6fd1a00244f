"""Serves a folder for the window's tests. Each line of input names a mood, and gets the counts so far."""

import json
import sys
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "remote"))
from server import Server

MOODS = {
    "well": lambda request: False,
    "down": lambda request: request.hang_up(),
    "silent": lambda request: threading.Event().wait(),
}

server = Server(Path(sys.argv[1]))
server.page_size = 100
for line in sys.stdin:
    server.fault = MOODS[line.strip()]
    counts = {"requests": len(server.requests), "bytes": server.sent_bytes}
    print(json.dumps({**counts, "environment": server.environment()}), flush=True)
