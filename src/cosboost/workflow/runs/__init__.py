"""What runs and sweeps leave on disk, and comparing them."""
