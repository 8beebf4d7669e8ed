"""Requests to the servers that the benchmark has started."""

import json
from contextlib import closing
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlencode

from broker import LOOPBACK


def ask(port: int, path: str, query: dict[str, str | int], method: str = "GET") -> Any:
    with closing(HTTPConnection(LOOPBACK, port, timeout=120)) as link:
        link.request(method, f"{path}?{urlencode(query)}")
        answer = link.getresponse()
        if answer.status != 200:
            raise RuntimeError(f"{path} gave {answer.status}: {answer.read()!r}")
        return json.load(answer)
