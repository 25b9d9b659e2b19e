"""Genome scans: one test per locus and model."""
