"""CCRET, the CNV collapsing random effects test (Tzeng et al. 2015, PLoS Genetics 11:e1005403)."""
