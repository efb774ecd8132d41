stages:
  sweep:
    wdir: ../..
    cmd:
      - >-
        cosboost run -m hydra.sweep.dir=multirun/scalers
        scaler=none,mean_abs,standard,normal,normal_keep_mean,geometric_median weights=uniform,wind,temperature
      - cp multirun/scalers/comparison/ranking.csv multirun/scalers/comparison/trade_off.svg pipelines/scalers/
    deps: [conf, data/nyc_weather_change.csv, src/cosboost]
    outs:
      - pipelines/scalers/ranking.csv: {cache: false}
      - pipelines/scalers/trade_off.svg: {cache: false}
