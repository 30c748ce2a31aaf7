"""The accumulator contract, the accumulators and the containers."""
