"""Plots and the HTML page, built from result tables alone."""
