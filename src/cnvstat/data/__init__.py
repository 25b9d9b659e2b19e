"""Samples, typed phenotypes, genotypes, relatedness, filters, quality control and loci."""
