"""An experiment on Dask: survey the files, run the stages on every worker, and write the run folder."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cosboost._utils.communicator import Communicator
from cosboost._utils.typing import Index, Matrix
from cosboost.errors import InputError, listing
from cosboost.model.encoder import SAMPLE_ROWS, FeatureEncoder
from cosboost.workflow import project
from cosboost.workflow.config import Config
from cosboost.workflow.dask.cluster import Cluster, connect
from cosboost.workflow.dask.partitions import GAP, Partitions
from cosboost.workflow.data.dataset import DataFacts, Dataset
from cosboost.workflow.data.leaks import refuse_target_copies
from cosboost.workflow.data.plan import LoadPlan
from cosboost.workflow.data.screening import describe_incomplete_rows
from cosboost.workflow.data.splits import describe_holdout
from cosboost.workflow.data.tables import parquet
from cosboost.workflow.reports.run_report import write_report
from cosboost.workflow.runs.folder import RunFolder
from cosboost.workflow.stages.evaluate import evaluate
from cosboost.workflow.stages.fit_scaler import fit_scaler
from cosboost.workflow.stages.train import fit_encoder, train

MIN_ROWS = 100  # for each worker, in each part


@dataclass(frozen=True)
class Survey:
    """What the workers must agree on before each loads its own rows."""

    partitions: Partitions
    counts: Matrix  # of each file's rows in each part
    first_rows: Index  # of each file, in the whole table
    facts: DataFacts
    encoder: FeatureEncoder

    def dataset(self, communicator: Communicator) -> Dataset:
        table, blocks, fold = self.partitions.slice(
            communicator.rank, communicator.world_size, self.counts, self.first_rows
        )
        return Dataset(table, self.partitions.plan.roles, blocks, [fold], self.facts, communicator, self.encoder)


def run_on_dask(config: Config, folder: RunFolder) -> None:
    plan = LoadPlan.of(config.data, config.split)
    _refuse_unsupported(config, plan)
    with connect(str(config.model.dask)) as cluster:
        survey = _survey(cluster, plan)
        print(*survey.facts.summary, sep="\n", flush=True)
        scalings, model, evaluation = cluster.run_on_each(partial(_run_stages, config, survey, folder.path.absolute()))[
            0
        ]
    folder.save_scalings(scalings)
    model.save(folder / "model")
    write_report(folder, evaluation, model)


def _refuse_unsupported(config: Config, plan: LoadPlan) -> None:
    if not parquet.is_parquet(plan.path):
        raise InputError("model.dask reads Parquet. Set data.path to a folder of Parquet files that every worker sees.")
    data, parameters = config.data, config.model.parameters
    unsupported = {
        f"vector columns ({listing(plan.roles.vectors, 3)})": plan.roles.vectors,
        "a single target": plan.roles.metric != "rows",
        "data.group": data.group,
        "data.sample_weight": data.sample_weight,
        "data.test_path": data.test_path,
        "split.folds": config.split.folds,
        "a random split of rows that have a data.time": data.time and plan.split_kind != "time",
        "the geometric_median scaler": "geometric_median" in (config.scaler.method, config.evaluate.reference.scaler),
        "scaler.calibrate": config.scaler.calibrate,
        "model=per_output": parameters.get("trees") == "per_output",
        "model.refit": config.model.refit,
        "model=best": parameters.get("preset") == "best",
    }
    for what in filter(unsupported.get, unsupported):
        raise InputError(f"model.dask does not support {what}. Leave that out, or train on one machine.")


def _survey(cluster: Cluster, plan: LoadPlan) -> Survey:
    """Find the cuts, count the rows, and screen and encode the features by a sample of the training rows."""
    partitions, paths, world_size = Partitions.of(plan), parquet.parts(plan.path), len(cluster.threads)
    files = range(len(paths))
    if plan.roles.time:
        partitions = replace(partitions, cuts=partitions.find_cuts(cluster.map(partitions.time_quantiles, files)))
    surveys = cluster.map(partial(partitions.survey, sample_rows=max(100, SAMPLE_ROWS // len(files))), files)
    counts, sizes = np.array([survey.counts for survey in surveys]), [survey.n_rows for survey in surveys]
    if counts.sum(axis=0)[:GAP].min() < MIN_ROWS * world_size:
        raise InputError(f"{counts.sum():,} usable rows are too few for {world_size} workers. Train on one machine.")

    sample = pd.concat([survey.sample for survey in surveys])
    plan = partitions.plan
    refuse_target_copies(sample, plan.roles)
    labels = {name: sum((s.label_counts[name] for s in surveys), Counter[str]()) for name in surveys[0].label_counts}
    left_out = sum((survey.left_out for survey in surveys), Counter[str]())
    remarks = [
        *describe_incomplete_rows(sum(survey.incomplete for survey in surveys)),
        describe_holdout(plan.split_kind, *counts.sum(axis=0).tolist()),
        f"Training on {world_size} workers.",
    ]
    facts = plan.facts(project.text_hash(*cluster.map(project.file_hash, paths)), sum(sizes), left_out, sample, remarks)
    # Workers agree on bins through a pooled sample of their rows, which is dense.
    encoder = fit_encoder(sample[plan.roles.features], facts.reading["missing"], labels, all_dense=True)
    return Survey(partitions, counts, np.cumsum([0, *sizes]), facts, encoder)


def _run_stages(config: Config, survey: Survey, folder: Path, communicator: Communicator, threads: int) -> Any:
    """What each worker does. All end with the same model and scores, so only the first returns them."""
    dataset, rank = survey.dataset(communicator), communicator.rank
    scalings = fit_scaler(dataset, config.scaler, config.weights)
    model = config.model.model_copy(update={"n_jobs": config.model.parameters.get("n_jobs", threads)})
    trained = train(dataset, scalings, config.objective, model)
    evaluation = evaluate(dataset, scalings, trained, config.evaluate)
    for name, predictions in trained.prediction_files.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        predictions.save(folder / name / f"part-{rank:04}.parquet")
    return None if rank else (scalings, trained.model, evaluation)
