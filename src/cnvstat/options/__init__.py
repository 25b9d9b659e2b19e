"""The definition of every option, from which the Python functions and the commands are built.

At run time these modules import no numerical library, so that `--help` is fast.
"""
