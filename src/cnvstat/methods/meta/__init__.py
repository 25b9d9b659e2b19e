"""Meta-analysis of the result tables of `scan`, `enrich` or `burden`."""
