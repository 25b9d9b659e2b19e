"""The relationship matrix K of a cohort, which is twice its kinship matrix, in three forms."""
