"""Passes each record on. With `retry`, one in fifty first fails, so that others finish ahead of it."""

import json
import sys

RETRIES = "retry" in sys.argv[1:]

for line in sys.stdin:
    record = json.loads(line)
    reply: dict[str, object] = {"ticket": record["ticket"], "status": "ok"}
    if RETRIES and record["attempt"] == 1 and record["offset"] % 50 == 7:
        reply["status"] = "retry"
    else:
        reply["emit"] = [{"key": record["key"], "value": record["value"]}]
    print(json.dumps(reply), flush=True)
