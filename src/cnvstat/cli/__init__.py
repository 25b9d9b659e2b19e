"""Argument parsing and terminal output. Numerical libraries load only when a command runs."""
