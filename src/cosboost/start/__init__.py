"""The smooth part of a model: a ridge fit that the trees start from.

It learns in one solve the trends and curves that trees need hundreds of rounds for, and it extrapolates.
"""
