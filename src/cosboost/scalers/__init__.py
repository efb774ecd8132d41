"""Target scalers: z = (y − shift) · scale, so that each target gets its say in the cosine."""

from cosboost.scalers.target_scaler import Method, TargetScaler

__all__ = ["Method", "TargetScaler"]
