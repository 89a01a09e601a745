"""A connection to the broker that one thread keeps up. Every call into paho happens on that thread."""

import json
import logging
import os
import select
import ssl
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from socket import IPPROTO_TCP, TCP_NODELAY
from typing import Any, NamedTuple

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from edge_daemon.backoff import Backoff
from edge_daemon.config.connections import STDOUT, Connection, Mqtt
from edge_daemon.errors import UserError

log = logging.getLogger(__name__)

KEEPALIVE_S = 20
PATIENCE_S = 10
FAREWELL_S = 1
IN_FLIGHT = 10  # the lowest Receive Maximum among common brokers; paho does not read theirs
STEADY_S = 30
UNSUPPORTED_PROTOCOL = 132


class Outgoing(NamedTuple):
    topic: str
    payload: bytes
    qos: int = 1
    retain: bool = False
    delivered: Callable[[], None] | None = None


class Conversation:
    """What is said over a link; by default, nothing. Its methods are called on the link's thread."""

    def will(self) -> Outgoing | None:
        """Called before each attempt to connect."""
        return None

    def connecting(self) -> None:
        """A CONNECT with that will has been sent."""

    def begin(self) -> list[str]:
        """A connection is up. Gives the topics to subscribe to."""
        return []

    def next_message(self) -> Outgoing | None:
        return None

    def receive(self, topic: str, payload: bytes, retained: bool) -> None:
        """A message has come on one of those topics."""

    def interrupted(self) -> None:
        """A connection, or an attempt at one, has failed."""


class LinkError(Exception):
    """Why a connection ended."""


def tls_context(mqtt: Mqtt) -> ssl.SSLContext:
    """It checks the broker's certificate and host name."""
    try:
        context = ssl.create_default_context(cafile=mqtt.ca_file)
        if mqtt.cert_file:
            context.load_cert_chain(mqtt.cert_file, mqtt.key_file, password="")
    except OSError as error:
        files = ", ".join(str(path) for path in (mqtt.ca_file, mqtt.cert_file, mqtt.key_file) if path)
        raise UserError(f"cannot use {files} ({error}). They must be readable, unencrypted PEM files") from None
    return context


class Link(ABC):
    """`problem` says why the link is down. `settled` is set once the first attempt has an outcome."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._bell, self._clapper = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._closing = threading.Event()
        self.settled = threading.Event()
        self.connected = False
        self.problem: str | None = None
        self.thread = threading.Thread(target=self._work, name="link", daemon=True)

    def wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._clapper, b".")

    def _wait(self, timeout_s: float, readers: list[Any], writers: list[Any]) -> tuple[list[Any], list[Any]]:
        readable, writable, _ = select.select([self._bell, *readers], writers, [], timeout_s)
        if self._bell in readable:
            os.read(self._bell, 4096)
        return readable, writable

    @abstractmethod
    def _work(self) -> None: ...

    def begin_closing(self) -> None:
        """Say what is left to say, then the will. After a second the link is cut, and the broker says the will."""
        self._closing.set()
        self.wake()

    def close(self) -> None:
        self.begin_closing()
        self.thread.join(FAREWELL_S + 0.2 if self.connected else 0.1)


class StdoutLink(Link):
    def _work(self) -> None:
        self._conversation.begin()
        self.connected = True
        self.settled.set()
        with suppress(BrokenPipeError):
            while True:
                closing = self._closing.is_set()
                while message := self._conversation.next_message():
                    self._print(message)
                if closing:
                    break
                self._wait(1, [], [])
            if will := self._conversation.will():
                self._print(will)

    @staticmethod
    def _print(message: Outgoing) -> None:
        print(as_line(message.topic, message.payload), flush=True)
        if message.delivered:
            message.delivered()


def as_line(topic: str, payload: bytes) -> str:
    text = payload.decode()
    return f'{{"topic": {json.dumps(topic)}, "payload": {json.dumps(text) if text.isalpha() else text or "null"}}}'


class MqttLink(Link):
    """Each attempt gets a new client, so paho never resends stale messages by itself."""

    def __init__(self, conversation: Conversation, connection: Connection, client_id: str) -> None:
        super().__init__(conversation)
        self._address, self._client_id, mqtt = connection.address, client_id, connection.mqtt
        self._tls = tls_context(mqtt) if self._address.tls else None
        # MQTT 5 first: only there does a broker say that it has refused a message.
        self._protocols = [paho.MQTTv5] * (mqtt.protocol == "auto") + [paho.MQTTv311]
        self._username = mqtt.username
        self._password = (
            mqtt.password_file.read_text("utf-8-sig", "replace").strip("\r\n") if mqtt.password_file else None
        )
        self._unacknowledged: dict[int, Outgoing] = {}
        self._heard_s = 0.0

    def _work(self) -> None:
        backoff, short_lives = Backoff(0.25, 15), 0
        while not self._closing.is_set():
            started_s = time.monotonic()
            try:
                if not any(map(self._converse, self._protocols)):
                    raise LinkError("it closed the connection. Does this port need mqtts:// or a client certificate?")
                problem = "the connection was lost"
            except (OSError, LinkError, UnicodeError) as error:
                problem = str(error)
            was_connected, self.connected = self.connected, False
            if self._closing.is_set():
                break
            if time.monotonic() - started_s > STEADY_S:
                backoff.reset()
                short_lives = 0
            short_lives += was_connected
            if short_lives == 3:
                log.warning("The broker keeps dropping this client. Does another daemon have the same device_id?")
            if problem != self.problem:
                log.warning("No broker at %s:%d: %s. Trying again in the background.", *self._address[:2], problem)
            self.problem = problem
            self._conversation.interrupted()
            self.settled.set()
            self._closing.wait(backoff.next_s())

    def _new_client(self, protocol: MQTTProtocolVersion, will: Outgoing | None) -> paho.Client:
        client = paho.Client(
            CallbackAPIVersion.VERSION2, self._client_id, protocol=protocol, reconnect_on_failure=False
        )
        client.max_inflight_messages = IN_FLIGHT
        if self._tls:
            client.tls_set_context(self._tls)
        if self._username:
            client.username_pw_set(self._username, self._password)
        if will:
            client.will_set(*will[:4])
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.on_message = lambda _, __, message: self._conversation.receive(
            message.topic, bytes(message.payload), message.retain
        )
        return client

    def _converse(self, protocol: MQTTProtocolVersion) -> bool:
        """Run one connection to its end. False if the broker did not take this version of MQTT."""
        will = self._conversation.will()
        client = self._new_client(protocol, will)
        self._unacknowledged.clear()
        client.connect(self._address.host, self._address.port, KEEPALIVE_S)
        self._conversation.connecting()
        socket: Any = client.socket()
        if not socket:
            return False
        try:
            socket.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
            self._heard_s, deadline_s = time.monotonic(), float("inf")
            while time.monotonic() < deadline_s:
                if self._closing.is_set():
                    deadline_s = min(deadline_s, time.monotonic() + FAREWELL_S)
                closing = deadline_s < float("inf")
                if self.connected and self._send(client) and closing:
                    if will:
                        self._publish(client, will)
                        will = None
                    elif not self._unacknowledged:
                        client.disconnect()  # only now: a clean goodbye cancels the will
                        break
                if not self._exchange(client, socket, 0.05 if closing else 1):
                    break
        finally:
            socket.close()
        return self.connected or self._closing.is_set()

    def _publish(self, client: paho.Client, message: Outgoing) -> None:
        if not self._unacknowledged:
            self._heard_s = time.monotonic()
        mid = client.publish(*message[:4]).mid
        if message.qos:
            self._unacknowledged[mid] = message

    def _send(self, client: paho.Client) -> bool:
        """True once there is nothing more to send."""
        while len(self._unacknowledged) < IN_FLIGHT and not client.want_write() and client.socket():
            if not (message := self._conversation.next_message()):
                return True
            self._publish(client, message)
        return False

    def _exchange(self, client: paho.Client, socket: Any, timeout_s: float) -> bool:
        if not client.socket():
            return False
        buffered = bool(self._tls and socket.pending())
        readable, writable = self._wait(0 if buffered else timeout_s, [socket], [socket] * client.want_write())
        if ((buffered or socket in readable) and client.loop_read()) or (writable and client.loop_write()):
            return False
        if (self._unacknowledged or not self.connected) and time.monotonic() - self._heard_s > PATIENCE_S:
            hint = "" if self.connected else ". If it predates MQTT 5, set mqtt.protocol = '3.1.1'"
            raise LinkError(f"it has not answered for {PATIENCE_S} s{hint}")
        return not client.loop_misc()

    def _on_connect(self, client: paho.Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.value == UNSUPPORTED_PROTOCOL:
            return
        if reason.is_failure:
            raise LinkError(f"it refused the login ({reason}). Check mqtt.username and mqtt.password_file")
        log.info("Connected to the broker at %s:%d.", *self._address[:2])
        if topics := self._conversation.begin():
            client.subscribe([(topic, 1) for topic in topics])
        self.connected, self.problem = True, None
        self.settled.set()

    def _on_publish(self, client: paho.Client, _: Any, mid: int, reason: Any, properties: Any) -> None:
        if message := self._unacknowledged.pop(mid, None):
            self._heard_s = time.monotonic()
            if message.delivered and reason.is_failure:
                raise LinkError(f"it refused {message.topic} ({reason}). Check its access rules")
            if message.delivered:
                message.delivered()


def open_link(conversation: Conversation, connection: Connection, client_id: str) -> Link:
    return StdoutLink(conversation) if connection.broker == STDOUT else MqttLink(conversation, connection, client_id)
