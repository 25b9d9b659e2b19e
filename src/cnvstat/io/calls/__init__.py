"""Call files: the tables and VCFs that CNV callers write."""
