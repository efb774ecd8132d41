stages:
  sweep:
    wdir: ../..
    cmd:
      - >-
        cosboost run -m hydra.sweep.dir=multirun/trees
        split=cv model=default,per_output,best
      - cp multirun/trees/comparison/ranking.csv multirun/trees/comparison/ranking.svg pipelines/trees/
    deps: [conf, data/nyc_weather_change.csv, src/cosboost]
    outs:
      - pipelines/trees/ranking.csv: {cache: false}
      - pipelines/trees/ranking.svg: {cache: false}
