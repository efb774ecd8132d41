"""Gradient boosting for people who are scored by cosine similarity."""
