"""One module for each kind of job: read inputs, call methods, write outputs."""
