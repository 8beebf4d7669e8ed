"""The brokers. Each cell gets one of its own, with default settings but for persistence and room to queue."""

import asyncio
import getpass
import shutil
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import install
import sensor
import wire
from mock_broker import Habits, Mock
from process import LOOPBACK, PATIENCE, Process, free_port

ACK_WAIT = 5  # Seconds, in place of NATS's 30.


@dataclass(frozen=True)
class Server:
    port: int
    process: Process

    async def start(self) -> None:
        self.process.start()
        async with asyncio.timeout(PATIENCE):
            while self.process.is_running():
                with suppress(*wire.HUNG_UP):
                    return await sensor.publish(self.port, [])
                await asyncio.sleep(0.1)
        raise ChildProcessError("the broker did not start")

    async def stop(self) -> None:
        await self.process.end(signal.SIGTERM)


@dataclass(frozen=True)
class Broker:
    title: str
    create: Callable[[Path, AsyncExitStack], Server | Mock]
    protocols: tuple[str, ...] = ("5", "3.1.1")
    most_restarts: int | None = None
    resends_after: float = 0  # Seconds, where it waits for a timer and not for the next connection.
    must_drain: bool = False  # After each event, before further samples are published.


def server(port: int, process: Process, cleanup: AsyncExitStack) -> Server:
    cleanup.callback(process.discard)
    return Server(port, process)


def mosquitto(program: Path) -> Broker:
    def create(folder: Path, cleanup: AsyncExitStack) -> Server:
        port, config = free_port(), folder / "mosquitto.conf"
        # Under root it would become a user who cannot write here.
        config.write_text(
            f"listener {port} {LOOPBACK}\nallow_anonymous true\nuser {getpass.getuser()}\n"
            f"persistence true\npersistence_location {folder}/\nmax_queued_messages 10000000\n"
        )
        return server(port, Process([program, "-c", config], folder / "broker.log"), cleanup)

    return Broker(f"mosquitto {install.version_of(program, '-h')}", create)


def rabbitmq(version: str) -> Broker:
    program = install.from_conda("rabbitmq-server", version, "bin/rabbitmq-server")

    def create(folder: Path, cleanup: AsyncExitStack) -> Server:
        port = free_port()
        (folder / "rabbitmq.conf").write_text(f"listeners.tcp = none\nmqtt.listeners.tcp.1 = {LOOPBACK}:{port}\n")
        (folder / "plugins").write_text("[rabbitmq_mqtt].\n")
        env = {
            "PATH": f"{program.parent}:/usr/bin:/bin",
            "HOME": str(folder),
            "ERL_EPMD_ADDRESS": LOOPBACK,
            "ERL_EPMD_PORT": str(free_port()),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder),
            "RABBITMQ_LOGS": "-",
            # Loopback only, and no spinning while idle.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1} "
            "+sbwt none +sbwtdcpu none +sbwtdio none",
        }
        # Erlang would otherwise start a name server that outlives the run.
        names = Process([program.parent / "epmd"], folder / "epmd.log", env)
        cleanup.callback(names.discard)
        names.start()
        return server(port, Process([program], folder / "broker.log", env), cleanup)

    return Broker(f"RabbitMQ {version}", create, most_restarts=3)


def nats(program: Path) -> Broker:
    def create(folder: Path, cleanup: AsyncExitStack) -> Server:
        port, config = free_port(), folder / "nats.conf"
        config.write_text(
            f'server_name: matrix\nlisten: "{LOOPBACK}:{free_port()}"\njetstream {{ store_dir: "{folder}" }}\n'
            f'mqtt {{ listen: "{LOOPBACK}:{port}", ack_wait: "{ACK_WAIT}s" }}\n'
        )
        return server(port, Process([program, "-c", config], folder / "broker.log"), cleanup)

    return Broker(f"NATS {install.version_of(program, '-v')}", create, ("3.1.1",), resends_after=ACK_WAIT)


def aedes(version: str, *pins: str) -> Broker:
    # Node looks for packages beside the script.
    script = shutil.copy(Path(__file__).with_name("aedes.mjs"), install.from_npm("aedes", version, *pins))

    def create(folder: Path, cleanup: AsyncExitStack) -> Server:
        port = free_port()
        return server(port, Process(["node", script, str(port)], folder / "broker.log"), cleanup)

    # Each connection's ids start at random, and may meet those of an earlier one's backlog. An acknowledgement then
    # deletes a message that was never delivered, which no subscriber can prevent.
    return Broker(f"aedes {version} (in memory)", create, ("3.1.1",), must_drain=True)


def mock(title: str, habits: Habits) -> Broker:
    def create(_: Path, cleanup: AsyncExitStack) -> Mock:
        broker = Mock(habits)
        cleanup.push_async_callback(broker.stop)
        return broker

    return Broker(f"mock: {title}", create)


# Calling one installs it.
REAL: dict[str, Callable[[], Broker]] = {
    "mosquitto": lambda: mosquitto(install.from_debian("mosquitto")),
    "later-mosquitto": lambda: mosquitto(install.from_conda("mosquitto", "2.0.20", "sbin/mosquitto")),
    "rabbitmq": lambda: rabbitmq("4.2.5"),
    "nats": lambda: nats(install.from_debian("nats-server")),
    "aedes": lambda: aedes("1.2.0", "aedes-persistence@11.0.0", "mqemitter@7.1.0"),
}
MOCKS: dict[str, Callable[[], Broker]] = {
    "lowest-id": lambda: mock("lowest free id", Habits(reuses_lowest_id=True)),  # As HiveMQ does.
    "no-dup": lambda: mock("no DUP", Habits(sets_dup=False)),  # As reported of AWS IoT Core.
    "renumbering": lambda: mock("renumbers", Habits(renumbers=True)),  # As RabbitMQ does.
}
ALL = REAL | MOCKS
