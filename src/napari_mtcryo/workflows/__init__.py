"""Read the inputs, compute, and write the result with its run record."""
