"""Null models: a trait regressed on covariates, fitted once and used by every test."""
