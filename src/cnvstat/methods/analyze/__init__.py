"""The default analysis: every test that the input permits."""
