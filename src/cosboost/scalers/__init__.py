"""Target scalers: z = (y − shift) · scale, so that each target counts in the cosine as much as asked."""
