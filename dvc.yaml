stages:
  # Composes params.yaml if conf/ has changed, and fingerprints the data file and the installed code.
  configure:
    cmd: cosboost stage configure
    always_changed: true
    deps: [conf]
    outs:
      - params.yaml: {cache: false, persist: true}
      - artifacts/data.sha256: {persist: true}
      - artifacts/code.sha256: {persist: true}

  load:
    cmd: cosboost stage load
    deps: [artifacts/code.sha256, artifacts/data.sha256]
    params: [data, split]
    outs: [artifacts/dataset]

  fit_scaler:
    cmd: cosboost stage fit_scaler
    deps: [artifacts/code.sha256, artifacts/dataset]
    params: [scaler, weights]
    outs: [artifacts/scaler.json, artifacts/fold_scalers.json]

  train:
    cmd: cosboost stage train
    deps: [artifacts/code.sha256, artifacts/dataset, artifacts/scaler.json, artifacts/fold_scalers.json]
    params: [objective, model]
    outs: [artifacts/model, artifacts/predictions.parquet, artifacts/validation.parquet]

  evaluate:
    cmd: cosboost stage evaluate
    deps:
      - artifacts/code.sha256
      - artifacts/dataset
      - artifacts/scaler.json
      - artifacts/fold_scalers.json
      - artifacts/model
      - artifacts/predictions.parquet
      - artifacts/validation.parquet
    params: [evaluate]
    outs: [artifacts/report.html, artifacts/details.json, artifacts/plots]
    metrics: [artifacts/metrics.json]

  # Always runs, so that a fresh clone logs too. It skips a run that the store already holds.
  track:
    cmd: cosboost stage track
    always_changed: true
    deps: [artifacts/metrics.json, artifacts/details.json, artifacts/model]
    outs: [artifacts/config.yaml]

plots:
  - artifacts/plots/learning_curve.csv: {x: round, y: valid_cosine, title: Learning curve}
  - artifacts/plots/targets.csv: {template: bar_horizontal, x: correlation, y: target, title: Skill on each target}
  - artifacts/plots/baselines.svg
  - artifacts/plots/importances.svg
