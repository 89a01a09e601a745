"""The link between the daemon and a worker: lines of JSON over a socket, and arrays in shared memory."""

import importlib
import json
import mmap
import socket
from typing import Any, Dict, List, Sequence

import numpy as np

# Pages that are never touched cost nothing.
MEMORY_BYTES = 64 << 20
Reply = Dict[str, Any]


class RefusalError(Exception):
    """A failure whose message is fit for the user."""


def arrays_in(memory: mmap.mmap, shapes: Sequence[Sequence[int]], dtype: str) -> List[Any]:
    """Views of consecutive arrays in the shared memory."""
    views: List[Any] = []
    offset = 0
    for shape in shapes:
        views.append(np.ndarray(shape, dtype, memory, offset))
        offset += views[-1].nbytes
    return views


def serve(module: str, socket_fd: int, memory_fd: int) -> None:
    """Answer calls with the methods of the module's `Service` until the daemon hangs up."""
    connection, memory = socket.socket(fileno=socket_fd), mmap.mmap(memory_fd, MEMORY_BYTES)
    service = None
    try:
        for line in connection.makefile("rb"):
            method, arguments = json.loads(line)
            try:
                service = service or importlib.import_module("." + module, __package__).Service(memory)
                reply = getattr(service, method)(**arguments)
            except ImportError as error:
                reply = {"error": str(error), "missing": True}
            except RefusalError as error:
                reply = {"error": str(error)}
            except Exception as error:
                reply = {"error": f"{type(error).__name__}: {error}"}
            connection.sendall(json.dumps(reply).encode() + b"\n")
    except ConnectionError:
        pass
    finally:
        if service:
            service.close()
        connection.close()
