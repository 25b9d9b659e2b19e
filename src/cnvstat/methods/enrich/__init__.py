"""Gene-set enrichment (Raychaudhuri et al. 2010, PLoS Genetics 6:e1001097)."""
