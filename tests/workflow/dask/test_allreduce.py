from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.testing import assert_array_equal
from support import free_port

from cosboost.workflow.dask.allreduce import socket_allreduce


def test_every_worker_gets_the_sum_of_numbers_and_of_arrays_larger_than_a_packet():
    hub, parts = ("127.0.0.1", free_port()), np.random.default_rng(0).normal(size=(3, 400, 500))

    def worker(rank):
        with socket_allreduce(rank, 3, hub, b"token") as allreduce:
            return allreduce(rank + 1), allreduce(parts[rank])

    with ThreadPoolExecutor(3) as pool:
        for number, array in pool.map(worker, range(3)):
            assert number == 6
            assert_array_equal(array, parts[0] + parts[1] + parts[2])
