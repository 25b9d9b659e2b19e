"""The Bayesian family model of Wang et al. (2013), Front. Genet. 4:185."""
