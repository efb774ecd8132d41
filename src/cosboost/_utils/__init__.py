"""Plumbing that knows nothing of cosines or models."""
