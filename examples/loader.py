#!/usr/bin/env python3
"""Load events into SQLite, each once: loader.py DATABASE

A range's rows and its name commit in one transaction, and only then is the
range acknowledged. One that comes again after a crash is known by its name.
"""

import http.client
import os
import socket
import sqlite3
import sys
import time
import urllib.error
import urllib.parse
import urllib.request

SERVER = os.environ.get("FOOTFALL_SERVER", "http://127.0.0.1:8081")
GROUP = os.environ.get("GROUP", "loader")
WORKER = os.environ.get("WORKER", socket.gethostname())


def poll(ack: str) -> tuple[str, str, bytes]:
    """Acknowledge the last range; return the next one's receipt, name and events."""
    query = urllib.parse.urlencode({"wait": "30s", "worker": WORKER, "ack": ack})
    request = urllib.request.Request(
        f"{SERVER}/v1/groups/{GROUP}/poll?{query}",
        method="POST",
        headers={"Authorization": f"Bearer {os.environ['FOOTFALL_TOKEN']}"},
    )
    with urllib.request.urlopen(request, timeout=60) as reply:
        return reply.headers.get("Footfall-Receipt", ""), reply.headers.get("Footfall-Range", ""), reply.read()


def load(db: sqlite3.Connection, name: str, events: bytes) -> None:
    with db:
        if db.execute("INSERT OR IGNORE INTO ranges VALUES (?)", [name]).rowcount:
            db.executemany("INSERT INTO events VALUES (?)", ([line.decode()] for line in events.splitlines()))


def main(path: str) -> None:
    db = sqlite3.connect(path, timeout=60)
    db.execute("CREATE TABLE IF NOT EXISTS ranges (name TEXT PRIMARY KEY)")
    db.execute("CREATE TABLE IF NOT EXISTS events (json TEXT)")
    receipt = ""
    while True:
        try:
            receipt, name, events = poll(receipt)
        except (OSError, http.client.HTTPException) as error:
            if isinstance(error, urllib.error.HTTPError):
                if error.code < 500 and error.code not in (409, 429):
                    sys.exit(error.read().decode())
                print(error.read().decode(), file=sys.stderr)
            else:
                print(error, file=sys.stderr)
            # Dropping a receipt is always safe: at worst its range comes again.
            receipt = ""
            time.sleep(1)
            continue
        if receipt:
            load(db, name, events)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
