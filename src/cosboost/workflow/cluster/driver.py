"""Starting the workers on their shares, watching them, and writing the run folder."""

import secrets
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import numpy as np
import pandas as pd

from cosboost.errors import InputError
from cosboost.features import SAMPLE_ROWS, Schema
from cosboost.peers import Peers
from cosboost.workflow import evaluation, fitting, project
from cosboost.workflow.cluster.partitions import GAP, Partitions
from cosboost.workflow.cluster.sums import summing
from cosboost.workflow.dataset import Dataset
from cosboost.workflow.loading import provenance
from cosboost.workflow.reports.run_report import write_report
from cosboost.workflow.roles import Roles
from cosboost.workflow.run_folder import RunFolder
from cosboost.workflow.screening import with_categories
from cosboost.workflow.settings import Settings
from cosboost.workflow.splits import split_kind
from cosboost.workflow.tables import column_names, find_columns, parquet

TASK = "cosboost-"
FEWEST_ROWS = 100  # for each worker, in each part


def run_on_dask(settings: Settings, folder: RunFolder) -> None:
    partitions = _open(settings)
    try:
        from distributed import Client
    except ImportError:
        raise InputError("model.dask needs Dask. Install cosboost with its dask extra.") from None
    try:
        client = Client(settings.model.dask, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {settings.model.dask}. Start one, or correct model.dask."
        ) from None
    with client:
        threads = client.nthreads()
        if not threads:
            raise InputError(f"The Dask scheduler at {settings.model.dask} has no workers. Start some.")
        share, schema = _survey(client, partitions, len(threads))
        ports = client.run(_free_ports, workers=list(threads))
        hosts = {worker: socket.gethostbyname(urlparse(worker).hostname or "") for worker in threads}
        machines = ",".join(f"{hosts[worker]}:{ports[worker][0]}" for worker in threads)
        first, token = next(iter(threads)), secrets.token_bytes(32)
        futures = []
        for rank, (worker, n_threads) in enumerate(threads.items()):
            network = {"tree_learner": "data", "machines": machines, "num_machines": len(threads)}
            peers = Peers(schema=schema, network=network | {"local_listen_port": ports[worker][0], "time_out": 10})
            meeting = partial(summing, rank, len(threads), (hosts[first], ports[first][1]), token)
            work = partial(
                _work, settings, partial(share, rank), peers, meeting, n_threads, folder.path.absolute(), rank
            )
            futures.append(client.submit(work, workers=[worker], key=f"{TASK}{rank}-{secrets.token_hex(8)}"))
        scalers, model, evaluated = _wait(client, futures, list(threads))[0]
    folder.save_scalers(scalers)
    model.save(folder / "model")
    write_report(folder, evaluated, model)


def _open(settings: Settings) -> Partitions:
    data, path = settings.data, project.locate(settings.data.path).absolute()
    if not (path.is_dir() or path.suffix.lower() in parquet.SUFFIXES):
        raise InputError("model.dask reads Parquet. Set data.path to a folder of Parquet files that every worker sees.")
    files = parquet.parts(path)
    roles = Roles.of(data, column_names(files[0], data))
    refused = {
        "a single target": roles.metric != "rows",
        "data.group": data.group,
        "data.sample_weight": data.sample_weight,
        "data.test_path": data.test_path,
        "split.folds": settings.split.folds,
        "a random split of rows that have a data.time": roles.time and split_kind(settings.split, roles) != "time",
        "the geometric_median scaler": "geometric_median"
        in (settings.scaler.method, settings.evaluate.reference.scaler),
        "scaler.calibrate": settings.scaler.calibrate,
        "model=per_output": settings.model.parameters.get("trees") == "per_output",
        "model=best": settings.model.parameters.get("preset") == "best",
    }
    for what in filter(refused.get, refused):
        raise InputError(f"model.dask does not support {what}. Leave that out, or train on one machine.")
    kinds = parquet.stored_kinds(files[0])
    kinds |= dict.fromkeys(find_columns(data.categorical, kinds, setting="data.categorical"), "text")
    if roles.id and roles.id != roles.time:
        kinds[roles.id] = "text"
    return Partitions(files, data, settings.split, roles, kinds)


def _survey(client: Any, partitions: Partitions, size: int) -> tuple[Callable[..., Dataset], Schema]:
    """Find the cuts, count the rows, and agree on a schema from a sample of the training rows."""
    data, files, workers = partitions.data, range(len(partitions.files)), list(client.nthreads())

    def each(function: Callable[..., Any], *more: Any) -> list[Any]:
        return _wait(client, [client.submit(function, file, *more, pure=False) for file in files], workers)

    if partitions.roles.time:
        partitions = replace(partitions, cuts=partitions.find_cuts(each(partitions.times)))
    counts, sizes, samples = zip(*each(partitions.census, max(100, SAMPLE_ROWS // len(files))), strict=True)
    train, valid, test, gap = totals = np.sum(counts, axis=0).tolist()
    if min(totals[:GAP]) < FEWEST_ROWS * size:
        raise InputError(f"{sum(totals):,} usable rows are too few for {size} workers. Train on one machine.")
    digests = _wait(client, client.map(project.file_hash, partitions.files, pure=False), workers)
    digest = project.text_hash(*digests)
    summary = [
        f"Read {sum(sizes):,} rows from {len(files)} files in {data.path}, on {size} workers.",
        f"Left out {sum(sizes) - sum(totals):,} rows: a target or the time is empty.",
        f"Split: {train:,} training, {valid:,} validation and {test:,} test rows, and {gap:,} in the gaps.",
    ]
    print(*summary, sep="\n", flush=True)
    facts = {"rows_read": sum(sizes), "rows_used": sum(totals), "in_time_order": bool(partitions.roles.time)}
    facts |= provenance(digest, data, partitions.split) | {"summary": summary}
    share = partial(
        partitions.share, size=size, counts=np.array(counts), first_rows=np.cumsum([0, *sizes]), facts=facts
    )
    return share, Schema.fit(with_categories(pd.concat(samples), partitions.roles.features))


def _work(
    settings: Settings, share: Callable[..., Dataset], peers: Peers, meeting: Any, threads: int, folder: Path, rank: int
) -> Any:
    with meeting() as total:
        dataset = share(peers=replace(peers, total=total))
        scalers = fitting.fit_scaler(dataset, settings.scaler, settings.weights)
        model = settings.model.model_copy(update={"n_jobs": settings.model.parameters.get("n_jobs", threads)})
        fitted = fitting.train(dataset, scalers, settings.objective, model)
        evaluated = evaluation.evaluate(dataset, scalers, fitted, settings.evaluate)
    for name, predictions in (("validation.parquet", fitted.valid), ("predictions.parquet", fitted.test)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        predictions.save(folder / name / f"part-{rank:04}.parquet")
    return None if rank else (scalers, fitted.model, evaluated)


def _wait(client: Any, futures: list[Any], workers: list[str]) -> list[Any]:
    """The results. Dask would wait for a lost worker to return, and LightGBM would wait for its sums."""
    try:
        while not all(future.status == "finished" for future in futures):
            time.sleep(0.05)
            _check(client, futures, workers)
    except BaseException:
        # Only a restart frees a worker that is waiting inside LightGBM.
        busy = [worker for worker, keys in client.processing().items() if any(TASK in str(key) for key in keys)]
        client.cancel(futures)
        with suppress(Exception):
            client.restart_workers(busy, timeout=20)
        raise
    return client.gather(futures)


def _check(client: Any, futures: list[Any], workers: list[str]) -> None:
    failed = any(future.done() and future.status != "finished" for future in futures)
    if failed:
        time.sleep(2)  # One worker's failure is often the echo of another's, so let the first cause arrive.
    if lost := set(workers) - set(client.nthreads()):
        raise InputError(f"The Dask worker {min(lost)} was lost, so no model was made. See its log, and run again.")
    if failed:
        errors = [future.exception() for future in futures if future.status == "error"]
        cause = next((error for error in errors if not isinstance(error, ConnectionError)), "it was interrupted")
        if isinstance(cause, InputError):
            raise cause
        raise InputError(f"A Dask worker failed ({cause}), so no model was made. See its log, and run again.")


def _free_ports() -> list[int]:
    with socket.socket() as first, socket.socket() as second:
        for unused in (first, second):
            unused.bind(("", 0))
        return [first.getsockname()[1], second.getsockname()[1]]
