# A molecule's mass spectrum, from its fingerprint and the collision energy. A molecule's rows stay in one split.
defaults:
  - table
  - _self_

path: data/spectra.parquet
targets: [spectrum]
id: accession
group: molecule
drop: [licence, contributor]
metric: rows
