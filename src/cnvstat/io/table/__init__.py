"""Text files, workbooks and data frames as tables of text cells."""
