"""What every accumulator shares: staging, commit, devices, merging and saving."""
