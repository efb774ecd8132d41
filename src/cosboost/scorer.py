"""The plain cosine in the targets' own units, as a `scoring` for scikit-learn's model selection.

Unlike `CosineRegressor.score`, it is the same yardstick for every scaler and weighting, so it can choose among them.
"""

from sklearn.metrics import make_scorer

from cosboost.cosine import cosine_score

cosine_scorer = make_scorer(cosine_score)
