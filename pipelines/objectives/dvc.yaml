stages:
  sweep:
    wdir: ../..
    cmd:
      - >-
        cosboost run -m hydra.sweep.dir=multirun/objectives
        split=cv objective=cosine,cosine_fd,cosine_fd_forward,cosine_fd_backward,cosine_textbook,squared_error
      - cp multirun/objectives/comparison/ranking.csv multirun/objectives/comparison/ranking.svg pipelines/objectives/
    deps: [conf, data/nyc_weather_change.csv, src/cosboost]
    outs:
      - pipelines/objectives/ranking.csv: {cache: false}
      - pipelines/objectives/ranking.svg: {cache: false}
