"""File readers and the public cohorts. `registry` lists the supported formats."""
