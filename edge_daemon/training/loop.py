"""The training loop: resumable, on CUDA when present, and across processes under torchrun."""

import atexit
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any, Generic

import torch
from torch import Tensor, distributed, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader
from tqdm import tqdm

from edge_daemon.errors import UserError
from edge_daemon.files import replacing
from edge_daemon.training.networks.family import Lesson
from edge_daemon.training.plots import plot_losses
from edge_daemon.training.replay import replayed, room_bytes
from edge_daemon.training.simulator.geometry import Rng
from edge_daemon.training.stream import Batches, Drawn

STEPS_PER_CHECKPOINT = 50
CHECKPOINTS_PER_PLOT = 10
STEPS_PER_AVERAGE = 4
WARM_UP_STEPS = 60
DECAY_SHARE = 0.6
FIRST_BATCHES = 8  # for each further use of an example
BATCHES_AHEAD = 4  # of each worker, since some scenes take far longer than others


@dataclass(frozen=True)
class Stage(Generic[Drawn]):
    """One run of an optimiser over one source of examples."""

    name: str
    family: Lesson[Drawn]
    draw: Callable[[Rng], Drawn]
    vary: Callable[[Rng, Drawn], Drawn]
    optimisers: Callable[[nn.Module], list[torch.optim.Optimizer]]
    steps: int
    batch_size: int
    uses: int = 1  # of each drawn example


def is_leader() -> bool:
    return os.environ.get("RANK", "0") == "0"


def _join_processes() -> tuple[torch.device, int, int]:
    """This process's device, its rank and the number of processes."""
    cuda = torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0"))) if cuda else torch.device("cpu")
    if cuda:
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if not distributed.is_torchelastic_launched():
        return device, 0, 1
    if not distributed.is_initialized():
        distributed.init_process_group("nccl" if cuda else "gloo")
        atexit.register(distributed.destroy_process_group)
    return device, distributed.get_rank(), distributed.get_world_size()


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware it doubles the speed of training; emulated, it would cut it."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _rate_share(step: int, steps: int) -> float:
    return min((step + 1) / min(WARM_UP_STEPS, steps / 5), 1, (steps - step) / (DECAY_SHARE * steps))


def _batches(
    stage: Stage[Any], batch_size: int, seed: tuple[int, ...], workers: int, replays: int, device: torch.device
) -> Iterable[list[Tensor]]:
    # A short run fills only a small pool. Replays mix the examples anyway, and in half precision twice as many fit.
    first_batches = min(FIRST_BATCHES * (stage.uses - 1), ceil(stage.steps / stage.uses)) if replays == 1 else 0
    rows, dtype = ceil(batch_size / replays), torch.float32 if replays == 1 else torch.float16
    loader = DataLoader(
        Batches(stage.draw, stage.vary, stage.family.encode, rows, stage.uses, first_batches, seed, dtype),
        batch_size=None,
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,  # a source's ONNX Runtime session cannot be pickled
        pin_memory=device.type == "cuda",
        prefetch_factor=BATCHES_AHEAD if workers and replays > 1 else None,
    )
    return loader if replays == 1 else replayed(loader, batch_size, device, room_bytes(device))


def train(
    network: nn.Module, stages: Sequence[Stage[Any]], folder: Path, seed: int, workers: int, replays: int
) -> None:
    """Run each stage, carrying on from its checkpoint in `folder`. Each leaves a moving average of its weights."""
    place = _join_processes()
    for number, stage in enumerate(stages):
        _run(network, stage, folder / f"{stage.name}.pt", seed + number, workers, replays, *place)


def _run(
    network: nn.Module,
    stage: Stage[Any],
    checkpoint: Path,
    seed: int,
    workers: int,
    replays: int,
    device: torch.device,
    rank: int,
    processes: int,
) -> None:
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.95), use_buffers=True)
    optimisers = stage.optimisers(network)
    peak_rates = [optimiser.defaults["lr"] for optimiser in optimisers]
    stateful: dict[str, Any] = {"network": network, "average": average.module}
    stateful |= {f"optimiser{n}": optimiser for n, optimiser in enumerate(optimisers)}
    first, history = 0, []
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        first, history = saved["step"], saved["history"]
        for name, part in stateful.items():
            part.load_state_dict(saved[name])
        average.n_averaged.fill_(1)

    model = nn.parallel.DistributedDataParallel(network, forward_sync_buffers=False) if processes > 1 else network
    batches = _batches(stage, max(1, stage.batch_size // processes), (seed, first, rank), workers, replays, device)
    in_bfloat16 = _has_bfloat16(device)
    recent: list[Tensor] = []  # read only at checkpoints, since reading makes the CPU wait for the GPU
    progress = tqdm(range(first, stage.steps), checkpoint.stem, stage.steps, initial=first, disable=rank > 0)
    for step, batch in zip(progress, batches, strict=False):
        inputs, *targets = (tensor.to(device, non_blocking=True) for tensor in batch)
        with torch.autocast(device.type, torch.bfloat16, enabled=in_bfloat16):
            outputs = model(inputs)
        losses = stage.family.loss(tuple(output.float() for output in outputs), targets)
        network.zero_grad()
        stacked = torch.stack(list(losses.values()))
        torch.autograd.backward(stacked.sum())
        nn.utils.clip_grad_norm_(network.parameters(), 10)
        for optimiser, rate in zip(optimisers, peak_rates, strict=True):
            for group in optimiser.param_groups:
                group["lr"] = rate * _rate_share(step, stage.steps)
            optimiser.step()
        if (stage.steps - 1 - step) % STEPS_PER_AVERAGE == 0 and step > min(WARM_UP_STEPS, stage.steps - 2):
            average.update_parameters(network)
        if rank > 0:
            continue
        recent.append(stacked.detach())
        if (step + 1) % (STEPS_PER_CHECKPOINT * replays) == 0 or step + 1 == stage.steps:
            means = dict(zip(losses, torch.stack(recent).mean(dim=0).tolist(), strict=True))
            recent.clear()
            if not all(parameter.isfinite().all() for parameter in network.parameters()):
                raise UserError(f"training diverged by step {step + 1}, so {checkpoint} is left as it was")
            history.append({"step": step + 1, **means})
            progress.set_postfix(means)
            states = {name: part.state_dict() for name, part in stateful.items()}
            with replacing(checkpoint) as draft:
                torch.save({"step": step + 1, "history": history, **states}, draft)
            if len(history) % CHECKPOINTS_PER_PLOT == 0 or step + 1 == stage.steps:
                plot_losses(history, checkpoint.with_suffix(".png"))
    network.load_state_dict(average.module.state_dict())
    network.cpu().eval()
