"""Timings beside peer programs, run as `python -m benchmarks`.

A module that defines `JOBS` is a group of rows in docs/benchmarks.md, and is discovered
automatically. A job is a generator function that takes a `BenchmarkContext` and yields rows from
`timing.format_row`. It takes its sizes from `context.select_size(full, smoke)`, so that
tests/benchmarks can run it in a second or two, and it times cnvstat before the peer, so that a
smoke run without that peer still covers cnvstat's part.
"""
