"""How a model is found: automatic settings, the ridge fit, objectives, boosting, early stopping and blending."""
