"""The least that a worker does: it reads each envelope and answers it."""

import json
import sys

for line in sys.stdin:
    ticket = json.loads(line)["ticket"]
    sys.stdout.write(json.dumps({"ticket": ticket, "status": "ok"}) + "\n")
    sys.stdout.flush()
