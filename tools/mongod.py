"""A MongoDB server of our own, on loopback and in a temporary folder."""

import json
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from bson import Regex, json_util
from bson.datetime_ms import DatetimeMS
from bson.errors import BSONError
from pymongo import MongoClient
from pymongo.errors import OperationFailure
from random_queries import Document, Json

FAR_OFF = "a date outside the years 1 to 9999"


@contextmanager
def started(binary: str) -> Iterator["Mongod"]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        options = ["--dbpath", folder, "--bind_ip", "127.0.0.1", "--port", str(port), "--nounixsocket"]
        options += ["--wiredTigerCacheSizeGB", "0.25", "--setParameter", "enableTestCommands=1"]
        with subprocess.Popen([binary, *options], stdout=subprocess.DEVNULL) as process:
            try:
                with MongoClient[Document]("127.0.0.1", port, datetime_conversion="DATETIME_MS") as client:
                    yield Mongod(client)
            finally:
                process.kill()


def to_bson(value: Json) -> Json:
    """Reads Extended JSON, and leaves `$regex` an operator."""

    def read(form: Document) -> Json:
        if list(form) == ["$regularExpression"]:
            return Regex(form["$regularExpression"]["pattern"], form["$regularExpression"]["options"])
        return json_util.object_hook(form) if list(form) in (["$date"], ["$numberLong"], ["$numberDouble"]) else form

    return json.loads(json.dumps(value), object_hook=read)


def from_bson(value: Json) -> Json:
    """A date is spelt as Windrow publishes it."""

    def spell(date: DatetimeMS) -> str:
        try:
            time = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=int(date))
        except OverflowError:
            return FAR_OFF
        return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    return json.loads(json.dumps(value, default=spell))


class Mongod:
    def __init__(self, client: MongoClient[Document]) -> None:
        self.admin = client.admin
        self.collection = client.windrow.create_collection("messages")
        self.version: str = client.server_info()["version"]
        self.usual_engine = self.admin.command("getParameter", internalQueryFrameworkControl=1)[
            "internalQueryFrameworkControl"
        ]
        self.adds_ids = False
        self.is_optimised = True

    def load(self, documents: list[Document]) -> None:
        self.collection.delete_many({})
        self.adds_ids = any("_id" not in document for document in documents)
        if documents:
            self.collection.insert_many({"_id": index} | document for index, document in enumerate(to_bson(documents)))

    def optimise(self, is_on: bool) -> None:
        """Off, each stage runs as it is written, in the classic engine."""
        self.is_optimised = is_on
        for switch in ("disablePipelineOptimization", "disableMatchExpressionOptimization"):
            self.admin.command("configureFailPoint", switch, mode="off" if is_on else "alwaysOn")
        engine = self.usual_engine if is_on else "forceClassicEngine"
        self.admin.command("setParameter", internalQueryFrameworkControl=engine)

    def rows(self, pipeline: list[Document]) -> list[Document] | str:
        """The rows, or the error."""
        # Asking for whole documents keeps MongoDB from reading only the fields that it takes to be needed.
        start = [] if self.is_optimised else [{"$replaceWith": "$$ROOT"}]
        start += [{"$unset": "_id"}] if self.adds_ids else []
        try:
            return list(from_bson(list(self.collection.aggregate(start + to_bson(pipeline)))))
        except OperationFailure as failure:
            return str((failure.details or {}).get("errmsg"))
        except (BSONError, KeyError, TypeError, ValueError, IndexError) as failure:
            return f"not Extended JSON: {failure}"
