"""A worker that does what each value says after its first colon, until a file `fixed` exists.

It notes each value that it finishes in the file `done`, and emits it with its attempt.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def note(name: str, text: object) -> None:
    with open(name, "a") as file:
        file.write(f"{text}\n")


def first_time(value: str) -> bool:
    marker = Path(f"seen-{value}")
    seen = marker.exists()
    marker.touch()
    return not seen


def main() -> None:
    note("starts", os.getpid())
    for line in sys.stdin:
        record = json.loads(line)
        value, attempt = record["value"], record["attempt"]
        order = "" if Path("fixed").exists() else value.partition(":")[2]
        if order.endswith("-once"):
            order = order.removesuffix("-once") if first_time(value) else ""
        answer = {"ticket": record["ticket"], "status": "ok"}
        if order == "die":
            sys.exit("last words")
        elif order == "hang":
            note("pids", f"{os.getpid()}\n{subprocess.Popen(['sleep', '150']).pid}")
            time.sleep(150)
        elif order == "rubbish":
            print("\x1b[31mhello")
        elif order == "misspell":
            answer["emits"] = []
        elif order in ("retry", "reject", "unavailable", "fatal"):
            answer |= {"status": order, "error": f"told to {order}"}
        else:
            note("done", value)
            answer["emit"] = [{"value": f"{value}@{attempt}"}]
        print(f"{json.dumps(answer)}\n" * (2 if order == "twice" else 1), flush=True)


main()
