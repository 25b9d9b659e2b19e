"""Inheritance, de novo calls and the transmission test, from a call set and a pedigree."""
