"""CKAT, the CNV kernel association test (Zhan et al. 2016, Bioinformatics)."""
