"""Gather what several threads ask of one network into batches."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from memewarden.models.pulse import pulse

# Fills the end of a row that is shorter than another in its batch.
PADDING = -1


class Batcher:
    """A network that any thread may call, of which `runners` passes are under way at most.

    Nothing waits for a batch to fill. Rows gather while the runners are busy, and the next caller
    to get a turn runs everyone's.
    """

    def __init__(self, network: Callable[[Tensor], Tensor], *, size: int, runners: int) -> None:
        self._network, self._size = network, size
        self._runners = threading.Semaphore(runners)
        self._taking = threading.Lock()
        self._waiting: deque[tuple[Tensor, Future[Tensor]]] = deque()

    def __call__(self, rows: Sequence[Tensor]) -> Tensor:
        """Return the network's output for each row, (rows, width)."""
        answers: list[Future[Tensor]] = [Future() for _ in rows]
        with self._taking:
            self._waiting.extend(zip(rows, answers, strict=True))
        while _is_waiting(answers[-1]):
            with self._runners:
                if _is_waiting(answers[-1]):
                    self._run_batch()
            pulse()
        return torch.stack([answer.result() for answer in answers])

    def _run_batch(self) -> None:
        with self._taking:
            batch = [self._waiting.popleft() for _ in range(min(self._size, len(self._waiting)))]
            for _, answer in batch:
                answer.set_running_or_notify_cancel()
        try:
            outputs = self._network(_join([row for row, _ in batch])) if batch else ()
        except BaseException as error:  # Each caller must hear of it, or would wait for ever.
            for _, answer in batch:
                answer.set_exception(error)
        else:
            for (_, answer), output in zip(batch, outputs, strict=True):
                answer.set_result(output)


def _is_waiting(answer: Future[Tensor]) -> bool:
    return not (answer.running() or answer.done())


def _join(rows: list[Tensor]) -> Tensor:
    if len({row.shape for row in rows}) == 1:
        return torch.stack(rows)
    return pad_sequence(rows, batch_first=True, padding_value=PADDING)
