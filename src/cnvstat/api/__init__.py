"""The public functions. They read paths and data frames, then call the runner or a method."""
