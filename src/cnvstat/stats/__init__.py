"""Arrays in, numbers out: tail probabilities, resampling and multiple testing."""
