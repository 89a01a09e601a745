"""What a device says on its own topics, and in which order."""

import logging
import threading
import time
from collections import deque

from pydantic import ValidationError

from edge_daemon.report.ledger import Ledger
from edge_daemon.report.link import Conversation, Outgoing
from edge_daemon.report.messages import Command

log = logging.getLogger(__name__)

MAX_FLEETING = 2000
BACKLOG_ROWS, BACKLOG_PAUSE_S = 100, 0.00015
MAX_COMMAND_BYTES = 1000
HOME_ASSISTANT_STATUS = "homeassistant/status"


class RetainedTopics:
    """The newest value of each topic, and which of them the broker lacks. They go out in the order of change."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._values: dict[str, bytes] = {}
        self._unsent: dict[str, None] = {}

    def set(self, topic: str, payload: bytes) -> None:
        with self._lock:
            if self._values.get(topic) != payload:
                self._values[topic] = payload
                self._unsent[topic] = None

    def resend(self) -> None:
        with self._lock:
            self._unsent = dict.fromkeys(self._values)

    def next_message(self, last: str | None = None) -> Outgoing | None:
        with self._lock:
            topic = next((topic for topic in self._unsent if topic != last), next(iter(self._unsent), None))
            if topic is None:
                return None
            del self._unsent[topic]
            return Outgoing(topic, self._values[topic], retain=True)


class DeviceTopics(Conversation):
    """Fresh news first, then retained values with `availability` last, then the outbox."""

    def __init__(self, root: str, ledger: Ledger, commands: bool, home_assistant: bool) -> None:
        self._root, self._ledger = root, ledger
        self._availability = f"{root}/availability"
        self._subscriptions = [f"{root}/command"] * commands + [HOME_ASSISTANT_STATUS] * home_assistant
        self._sent_rows = 0
        self._interrupted = False
        self.retained = RetainedTopics()
        self.fleeting: deque[Outgoing] = deque(maxlen=MAX_FLEETING)
        self.wanted_occupancy: deque[int] = deque(maxlen=16)

    def will(self) -> Outgoing:
        return Outgoing(self._availability, b"offline", retain=True)

    def begin(self) -> list[str]:
        self._sent_rows = 0
        if self._interrupted:
            self.fleeting.clear()
        self.retained.resend()
        return self._subscriptions

    def interrupted(self) -> None:
        self._interrupted = True

    def next_message(self) -> Outgoing | None:
        if self.fleeting:
            return self.fleeting.popleft()
        if message := self.retained.next_message(last=self._availability):
            return message
        if self._sent_rows >= len(self._ledger.ready):
            return None
        if len(self._ledger.ready) > BACKLOG_ROWS:
            time.sleep(BACKLOG_PAUSE_S)  # flat out, this thread keeps the interpreter's lock from the frame loop
        row = self._ledger.ready[self._sent_rows]
        self._sent_rows += 1
        return Outgoing(f"{self._root}/{row.topic}", row.payload, delivered=self._row_delivered)

    def _row_delivered(self) -> None:
        """A broker acknowledges in the order of arrival (MQTT 3.1.1 and 5, section 4.6)."""
        self._sent_rows -= 1
        self._ledger.acknowledge()

    def receive(self, topic: str, payload: bytes, retained: bool) -> None:
        if topic == HOME_ASSISTANT_STATUS:
            if payload == b"online":
                self.retained.resend()
        elif retained:
            log.warning("Ignoring a retained command: it would act again at every start.")
        elif payload:
            self._obey(payload)

    def _obey(self, payload: bytes) -> None:
        try:
            command = Command.model_validate_json(payload[:MAX_COMMAND_BYTES])
        except ValidationError:
            command = None
        if command and (command.command == "set_occupancy") == (command.value is not None):
            self.wanted_occupancy.append(command.value or 0)
        else:
            log.warning(
                'Ignoring a command. Send {"command": "set_occupancy", "value": 3} or {"command": "reset_occupancy"}.'
            )
