"""Trees with vector leaves: growing them with LightGBM, and adding them up. They know nothing of cosine.

Features here are float32 and stored by column, (n_features, n_samples), with NaN for a missing value.
"""
