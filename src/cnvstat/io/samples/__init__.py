"""Sample sheets, pedigrees and predictions, and the matching of sample IDs."""
