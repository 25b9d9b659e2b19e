"""The runner, its executors and checkpoints, and the provenance of a run."""
