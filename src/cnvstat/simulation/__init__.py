"""Simulated data with known effects."""
