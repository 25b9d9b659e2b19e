"""Studies of error rates and power, each run as `python -m validation.NAME`.

A script defines `main(arguments=None)`, parses `arguments` with `script.make_parser`, prints its
results, and ends with `run_script(main)` under `if __name__ == "__main__"`. With `--smoke` it runs
the same code at a size that takes a second or two, and writes nothing to docs/. It obtains public
data with `get_data_directory` and checks for peers with `require_program`.

tests/validation discovers every script and runs it with `--smoke`. A module without `main` must
be imported by a script, a benchmark or a test. See `scan_error.py` for a short example.
"""
