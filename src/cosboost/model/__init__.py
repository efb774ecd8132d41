"""The fitted model: feature encoding, the smooth part, the forest and saving. It needs no LightGBM or scikit-learn.

Encoded features are float32 and stored by column, (n_features, n_samples), with NaN for a missing value.
"""
