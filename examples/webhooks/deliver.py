"""A duly worker that delivers each record's value as a signed webhook.

    export WEBHOOK_URL=https://example.com/hook WEBHOOK_SECRET=...
    duly run -t events -g webhooks --order key --dead-letter events.dlq \\
        --worker -- python3 examples/webhooks/deliver.py

The receiver checks `Webhook-Signature`, an HMAC-SHA256 of `ID.TIMESTAMP.BODY`, and
drops repeats by `Webhook-Id`.
"""

import base64
import hmac
import http.client
import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit, urlunsplit

type Json = dict[str, Any]

URL = urlsplit(os.environ.get("WEBHOOK_URL", ""))
SECRET = os.environ.get("WEBHOOK_SECRET", "").encode()
STDOUT = threading.Lock()


def signed_headers(record_id: str, body: bytes) -> dict[str, str]:
    now = str(int(time.time()))
    digest = hmac.digest(SECRET, f"{record_id}.{now}.".encode() + body, "sha256")
    return {
        "Content-Type": "application/json",
        "Webhook-Id": record_id,
        "Webhook-Timestamp": now,
        "Webhook-Signature": f"v1,{base64.b64encode(digest).decode()}",
    }


def status_of(code: int) -> str:
    if 200 <= code < 300:
        return "ok"
    if code in (429, 502, 503):
        return "unavailable"
    if 300 <= code < 400 or code in (401, 403, 404, 405):
        return "fatal"
    return "reject" if 400 <= code < 500 and code != 408 else "retry"


def deliver(record: Json) -> Json:
    value = record["value"]
    if not isinstance(value, str):
        return {"status": "reject", "error": "the value is null, or is not UTF-8"}
    body = value.encode()
    secure = URL.scheme == "https"
    connect = http.client.HTTPSConnection if secure else http.client.HTTPConnection
    with closing(connect(URL.netloc, timeout=30)) as connection:
        try:
            connection.connect()
        except OSError as error:
            return {"status": "unavailable", "error": f"cannot connect: {error}"}
        target = urlunsplit(("", "", URL.path or "/", URL.query, ""))
        connection.request("POST", target, body, signed_headers(record["id"], body))
        reply = connection.getresponse()
    answer: Json = {"status": status_of(reply.status), "error": f"HTTP {reply.status}"}
    if (seconds := reply.getheader("Retry-After", "")).isdecimal():
        answer["retry_after_ms"] = min(int(seconds), 3600) * 1000
    return answer


def handle(record: Json) -> None:
    try:
        answer = deliver(record)
    except Exception as error:  # noqa: BLE001 - every ticket needs an answer
        # The error's text could quote the URL, which may hold a secret.
        answer = {"status": "retry", "error": type(error).__name__}
    with STDOUT:
        print(json.dumps({"ticket": record["ticket"], **answer}), flush=True)


def main() -> None:
    if URL.scheme not in ("http", "https") or not URL.hostname or not SECRET:
        print("set WEBHOOK_URL and WEBHOOK_SECRET", file=sys.stderr)
        sys.exit(os.EX_CONFIG)
    # duly keeps the order: it sends a key's next record only after the last is answered.
    with ThreadPoolExecutor(max_workers=64) as pool:
        for line in sys.stdin.buffer:
            pool.submit(handle, json.loads(line))


if __name__ == "__main__":
    main()
