"""PLINK 1.07's CNV commands: its flags, conventions and file layouts."""
