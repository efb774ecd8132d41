name: cosine
scheme: central  # or forward or backward, for the objectives that use finite differences
