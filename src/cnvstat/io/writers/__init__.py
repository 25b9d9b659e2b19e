"""Output files: result tables, converted cohorts and browser tracks."""
