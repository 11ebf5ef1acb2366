import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from memewarden.models.batching import PADDING, Batcher
from memewarden.models.lanes import in_lanes

calls = st.lists(st.lists(st.lists(st.integers(0, 99), min_size=1), min_size=1), max_size=8)


def total(batch):
    return batch.where(batch != PADDING, 0).sum(1, keepdim=True)


@given(calls, st.integers(1, 5), st.integers(1, 3))
def test_each_caller_gets_the_outputs_of_its_own_rows(calls, size, runners):
    def network(batch):
        assert len(batch) <= size
        return total(batch)

    batcher = Batcher(network, size=size, runners=runners)
    found = in_lanes(lambda rows: batcher(list(map(torch.tensor, rows))).tolist(), calls, 4)
    assert list(found) == [[[sum(row)] for row in rows] for rows in calls]


@pytest.mark.parametrize("fails", [False, True])
def test_rows_that_come_while_the_network_is_busy_make_one_batch(fails):
    def network(batch):
        sizes.append(len(batch))
        if len(sizes) == 1:
            busy.set()
            while len(batcher._waiting) < 3:
                threading.Event().wait(0.001)
        elif fails:
            raise MemoryError
        return total(batch)

    sizes, busy = [], threading.Event()
    batcher = Batcher(network, size=8, runners=1)
    with ThreadPoolExecutor(4) as pool:
        first = pool.submit(batcher, [torch.ones(1)])
        busy.wait()
        later = [pool.submit(batcher, [torch.ones(length)]) for length in (2, 3, 4)]
    assert (sizes, first.result().item()) == ([1, 3], 1)
    if fails:
        assert all(isinstance(one.exception(), MemoryError) for one in later)
    else:
        assert [one.result().item() for one in later] == [2, 3, 4]
