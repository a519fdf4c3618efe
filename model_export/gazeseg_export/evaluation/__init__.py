"""`gazeseg-export evaluate`: the benchmarks, scored through the library or through a running server."""
