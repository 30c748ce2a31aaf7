"""What the accumulators are built from."""
