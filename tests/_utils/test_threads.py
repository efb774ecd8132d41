import sys
import threading

import pytest
from support import make_xy, shell
from threadpoolctl import threadpool_info, threadpool_limits

from cosboost import CosineRegressor
from cosboost._utils.threads import Workers, thread_count

FORKED_FIT = """
import multiprocessing, numpy as np
from cosboost import CosineRegressor

def fit():
    X = np.random.default_rng(0).normal(size=(20_000, 12))
    CosineRegressor(n_jobs=4, n_estimators=4).fit(X, X[:, :2])

fit()
child = multiprocessing.get_context("fork").Process(target=fit, daemon=True)
child.start()
child.join(60)
print(child.exitcode)
"""


def test_a_fit_runs_in_a_process_forked_after_a_threaded_one():
    assert shell(sys.executable, "-c", FORKED_FIT).stdout == "0\n"


def test_overlapping_fits_restore_the_blas_threads():
    """The first fit to begin is also the first to end."""
    X, y = make_xy(100)
    began, first_ended = [threading.Event(), threading.Event()], threading.Event()

    def fit(i, wait_for):
        def loss(y_true, y_pred):
            began[i].set()
            wait_for.wait(60)
            return ((y_true - y_pred) ** 2).sum(axis=1)

        CosineRegressor(objective=loss, n_estimators=1).fit(X, y, eval_set=(X, y))

    with threadpool_limits(2, "blas"):
        first, second = (threading.Thread(target=fit, args=pair) for pair in enumerate((began[1], first_ended)))
        first.start()
        began[0].wait(60)
        second.start()
        first.join()
        first_ended.set()
        second.join()
        assert {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} == {2}


@pytest.mark.parametrize("variable", ["SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS"])
def test_a_jobs_share_of_the_cores_is_respected(variable, monkeypatch):
    monkeypatch.setenv(variable, "1")
    assert (thread_count(None), thread_count(-1), thread_count(3)) == (1, 1, 3)


def test_workers_keep_the_order_and_pass_on_an_error():
    with Workers(3) as workers:
        assert workers.map(lambda x: x * x, range(50)) == [x * x for x in range(50)]
        with pytest.raises(ZeroDivisionError):
            workers.map(lambda x: 1 / x, range(-20, 20))


def test_lightgbm_prints_nothing_from_other_threads(capfd):
    CosineRegressor(n_jobs=2, n_estimators=40, min_child_samples=2000).fit(*make_xy(9000))
    assert capfd.readouterr() == ("", "")
