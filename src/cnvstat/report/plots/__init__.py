"""Each plot takes a result table and, optionally, the axes to draw on."""
