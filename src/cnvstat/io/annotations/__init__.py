"""Genes, gene sets, regions, weights and probe positions."""
