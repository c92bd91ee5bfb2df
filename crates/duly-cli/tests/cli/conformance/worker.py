"""Passes each order on, and rejects what is not one."""

import json
import sys


def answer(value: str, key: str) -> dict[str, object]:
    try:
        order = json.loads(value)
    except ValueError as error:
        return {"status": "reject", "error": str(error)}
    return {"status": "ok", "emit": [{"key": key, "value": json.dumps(order)}]}


for line in sys.stdin:
    record = json.loads(line)
    reply = answer(record["value"], record["key"])
    print(json.dumps({"ticket": record["ticket"], **reply}), flush=True)
