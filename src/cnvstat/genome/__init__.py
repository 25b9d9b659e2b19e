"""Chromosomes, intervals, genes and gene sets."""
