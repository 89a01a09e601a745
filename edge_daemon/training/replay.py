"""A GPU learns many times faster than CPUs render, so it keeps recent examples and learns from each several times."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

SHARE_OF_FREE_GPU_MEMORY = 0.7
BYTES_WITHOUT_GPU = 1 << 30


def room_bytes(device: torch.device) -> int:
    if device.type != "cuda":
        return BYTES_WITHOUT_GPU
    torch.cuda.empty_cache()  # of the stage before
    return int(SHARE_OF_FREE_GPU_MEMORY * torch.cuda.mem_get_info(device)[0])


def replayed(fresh: Iterable[list[Tensor]], batch_size: int, device: torch.device, room: int) -> Iterator[list[Tensor]]:
    """For each small batch in `fresh`, a full one drawn from the latest examples that fit in `room` bytes."""
    for number, columns in enumerate(fresh):
        if not number:
            rows, slots = len(columns[0]), max(1, room // sum(column.nbytes for column in columns))
            kept = [
                torch.empty_strided((slots * rows, *like.shape[1:]), like.stride(), dtype=like.dtype, device=device)
                for like in columns
            ]
        for store, column in zip(kept, columns, strict=True):
            store.narrow(0, number % slots * rows, rows).copy_(column, non_blocking=True)
        chosen = torch.randint(min(number + 1, slots) * rows, (batch_size,), device=device)
        yield [store[chosen].float() for store in kept]
