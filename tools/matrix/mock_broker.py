"""A broker that loses nothing and takes each client's packets in order. Every filter matches every topic."""

import asyncio
import itertools
from collections import deque
from contextlib import closing, suppress
from dataclasses import dataclass, field

import wire
from process import LOOPBACK, free_port
from wire import Message, Packet

IN_FLIGHT = 20  # Far below Windrow's Receive Maximum, which therefore is not read.


@dataclass(frozen=True)
class Habits:
    reuses_lowest_id: bool = False
    sets_dup: bool = True
    renumbers: bool = False  # From 1 on each connection, and what it resends too.


@dataclass
class Session:
    habits: Habits
    link: asyncio.StreamWriter | None = None
    is_v5: bool = False
    is_subscribed: bool = False
    last_id: int = 0
    queued: deque[Message] = field(default_factory=deque)
    in_flight: dict[int, Message] = field(default_factory=dict)

    def send(self, packet: Packet) -> None:
        if self.link and not self.link.is_closing():
            self.link.write(bytes(packet))

    def hang_up(self) -> None:
        if self.link:
            self.link.close()
        self.link = None

    def new_id(self) -> int:
        after = 0 if self.habits.reuses_lowest_id else self.last_id
        candidates = (number % 65535 + 1 for number in itertools.count(after))
        self.last_id = next(number for number in candidates if number not in self.in_flight)
        return self.last_id

    def resend(self) -> None:
        if self.habits.renumbers:
            self.in_flight, self.last_id = dict(enumerate(self.in_flight.values(), 1)), len(self.in_flight)
        for number, message in self.in_flight.items():
            self.send(message.packet(number, self.is_v5, self.habits.sets_dup))

    def fill_window(self) -> None:
        while self.link and self.queued and len(self.in_flight) < IN_FLIGHT:
            number = self.new_id()
            self.in_flight[number] = self.queued.popleft()
            self.send(self.in_flight[number].packet(number, self.is_v5))


class Mock:
    def __init__(self, habits: Habits):
        self.habits, self.port = habits, free_port()
        self.sessions: dict[bytes, Session] = {}
        self.received: list[Message] = []

    async def start(self) -> None:
        self.server = await asyncio.start_server(self.serve, LOOPBACK, self.port)

    async def stop(self) -> None:
        self.server.close()
        for session in self.sessions.values():
            session.hang_up()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(*wire.HUNG_UP):
            session = self.connect(await wire.read(reader), writer)
            try:
                while (packet := await wire.read(reader)).kind != wire.DISCONNECT and session.link is writer:
                    self.take(packet, session)
            finally:
                if session.link is writer:
                    session.hang_up()

    def connect(self, packet: Packet, writer: asyncio.StreamWriter) -> Session:
        _, rest = wire.split_text(packet.body)
        is_v5, is_clean = rest[0] == 5, rest[1] & 2
        client, _ = wire.split_text(wire.split_properties(rest[4:], is_v5)[1])
        if old := self.sessions.get(client):
            old.hang_up()
        session = self.sessions[client] = old if old and not is_clean else Session(self.habits)
        session.link, session.is_v5 = writer, is_v5
        session.send(Packet(wire.CONNACK, bytes([session is old, 0]) + bytes(is_v5)))
        session.resend()
        session.fill_window()
        return session

    def take(self, packet: Packet, session: Session) -> None:
        match packet.kind:
            case wire.PUBLISH:
                number, message = wire.parse_publish(packet, session.is_v5)
                self.received.append(message)
                for other in self.sessions.values():
                    if other.is_subscribed:
                        other.queued.append(message)
                        other.fill_window()
                session.send(Packet(wire.PUBACK, number.to_bytes(2)))
            case wire.PUBACK:
                session.in_flight.pop(int.from_bytes(packet.body[:2]), None)
                session.fill_window()
            case wire.SUBSCRIBE:
                session.is_subscribed = True
                session.send(Packet(wire.SUBACK, packet.body[:2] + bytes(session.is_v5) + b"\x01"))  # One filter.
            case wire.PINGREQ:
                session.send(Packet(wire.PINGRESP))
            case _:
                raise NotImplementedError(f"the mock cannot take {packet}")
