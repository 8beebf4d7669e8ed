"""The programs that are compared. Each reads sensors/LANE/#, and publishes under aggregates/LANE."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from broker import Broker
from process import Process

WINDROW, WINDROW_311, FLOOR, PAHO, NODE_RED = "Windrow", "Windrow on 3.1.1", "mosquitto_sub", "paho script", "Node-RED"
ALL = [WINDROW, WINDROW_311, FLOOR, PAHO, NODE_RED]
PEERS = Path(__file__).parent / "peers"


@dataclass(frozen=True)
class Programs:
    windrow: Path
    installed: Path  # Where the peers go.
    launcher: tuple[str, ...] = ()  # Runs the service in place of `windrow`.

    def install(self, names: list[str]) -> None:
        if PAHO in names and not (self.installed / "paho").exists():
            pip = [sys.executable, "-m", "pip", "install", "-q", "--target", str(self.installed)]
            subprocess.run([*pip, "paho-mqtt==2.2.0"], check=True)
        if NODE_RED in names and not (self.installed / "node_modules/node-red").exists():
            subprocess.run(["npm", "install", "--prefix", str(self.installed), "node-red@4.1.18"], check=True)

    def start(self, name: str, lane: str, broker: Broker, folder: Path, settings: str, max_memory: str) -> Process:
        """`settings` are for Windrow's aggregate, and may add tables, or else begin with aggregates of their own.
        Starting it again in the same folder finds its state."""
        subscribe, publish, log = f"sensors/{lane}/#", f"aggregates/{lane}", folder / "log"
        env = {"MQTT_PORT": str(broker.port), "SUBSCRIBE": subscribe, "PUBLISH": publish}
        if name == FLOOR:
            return Process(broker.subscriber(subscribe), log)
        if name == PAHO:
            env["PYTHONPATH"] = str(self.installed)
            return Process([sys.executable, str(PEERS / "paho_aggregator.py")], log, env)
        if name == NODE_RED:
            flow, options = (
                shutil.copy(PEERS / file, folder) for file in ["node-red-flow.json", "node-red-settings.js"]
            )
            program = str(self.installed / "node_modules/node-red/red.js")
            return Process(["node", program, "-u", str(folder), "-s", str(options), str(flow)], log, env)
        protocol = "3.1.1" if name == WINDROW_311 else "auto"
        usual = f"[[aggregate]]\nsubscribe = '{subscribe}'\npublish = '{publish}/{{name}}'\n"
        (folder / "windrow.toml").write_text(
            f"[mqtt]\nurl = 'mqtt://{broker.address}:{broker.port}'\nprotocol = '{protocol}'\n"
            f"[service]\nstate_dir = 'state'\nmax_memory = '{max_memory}'\n"
            f"{'' if settings.startswith(('[[aggregate]]', '#')) else usual}{settings}"
        )
        return Process([*(self.launcher or [str(self.windrow)]), "run", "-c", str(folder / "windrow.toml")], log)
