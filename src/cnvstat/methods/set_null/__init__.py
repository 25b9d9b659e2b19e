"""The nulls of the gene-set tests, and the locus that contributes most to each set."""
