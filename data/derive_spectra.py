"""Sample the example spectra from the field benchmark's MassBank table. python data/derive_spectra.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

ELEMENTS = ["C", "H", "N", "O", "S", "P", "Cl", "Br", "F", "I"]
DESCRIPTORS = ["collision_energy", "precursor_mass", *(f"n_{element}" for element in ELEMENTS)]
N_MOLECULES = 540


def spectra(folder: Path) -> pd.DataFrame:
    arrays = np.load(folder / "massbank_hcd.npz")
    X = sparse.csr_array((arrays["X_data"], arrays["X_indices"], arrays["X_indptr"]), arrays["X_shape"]).toarray()
    # The table names no molecules, so rows with the same formula and fingerprint count as one.
    molecule = np.unique(X[:, 2:], axis=0, return_inverse=True)[1]
    records = pd.read_csv(folder / "massbank_hcd.records.tsv", sep="\t")
    descriptors = pd.DataFrame(X[:, : len(DESCRIPTORS)], columns=DESCRIPTORS)
    table = records.assign(molecule=molecule).join(descriptors.astype(dict.fromkeys(DESCRIPTORS[2:], np.int16)))
    table["fingerprint"] = list(X[:, len(DESCRIPTORS) :].astype(np.int16))
    table["spectrum"] = list(arrays["y"].astype(np.float32))
    chosen = np.random.default_rng(0).choice(molecule.max() + 1, N_MOLECULES, replace=False)
    return table[np.isin(molecule, chosen)]


if __name__ == "__main__":
    spectra(Path(sys.argv[1])).to_parquet(Path(__file__).parent / "spectra.parquet", index=False, compression="zstd")
