"""The aggregator that a user writes with paho-mqtt.

It is ordinary on purpose: state is in memory, paho acknowledges on receipt, and nothing checks what publish() returns.
"""

import json
import os
import threading
import time
from datetime import UTC, datetime

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

WINDOW_SECONDS = 30

groups: dict[str, list[float]] = {}
lock = threading.Lock()


def on_message(_client: Client, _userdata: object, message: MQTTMessage) -> None:
    try:
        sample = json.loads(message.payload)
        name, value = str(sample.get("name", "default")), float(sample["value"])
    except (ValueError, KeyError, TypeError, AttributeError):
        return
    with lock:
        group = groups.get(name)
        if group is None:
            groups[name] = [value, value, value, 1]
            return
        group[0] = min(group[0], value)
        group[1] = max(group[1], value)
        group[2] += value
        group[3] += 1


client = Client(CallbackAPIVersion.VERSION2)
client.on_message = on_message
client.connect("127.0.0.1", int(os.environ["MQTT_PORT"]))
client.subscribe(os.environ["SUBSCRIBE"], 1)
client.loop_start()

deadline = time.monotonic()
while True:
    deadline += WINDOW_SECONDS
    time.sleep(max(0, deadline - time.monotonic()))
    with lock:
        closed, groups = groups, {}
    timestamp = datetime.now(UTC).isoformat(timespec="milliseconds")
    for name, (low, high, total, count) in closed.items():
        result = {"name": name, "min": low, "max": high, "average": total / count, "count": count}
        client.publish(os.environ["PUBLISH"], json.dumps(result | {"timestamp": timestamp}), 1)
