"""The three cosines, and confidence intervals for them."""
