"""Probe intensities and PCR measurements."""
