"""Reads each job to its end with requests or httpx, and prints the bodies as JSON."""

import importlib
import json
import sys

library = importlib.import_module(sys.argv[1])
session = library.Client() if sys.argv[1] == "httpx" else library.Session()


def read(job: dict[str, str]) -> str:
    text, place = "", job["start"]
    while True:
        reply = session.get(job["url"] + place, headers={"Authorization": job["authorization"]})
        reply.raise_for_status()
        if reply.status_code == 204:
            return text
        text, place = text + reply.content.decode(), reply.headers[job["header"]]


json.dump([read(job) for job in json.load(sys.stdin)], sys.stdout)
