"""Readers and writers for every supported file format."""
