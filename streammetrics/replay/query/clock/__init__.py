"""Time cells to instants, and instants to periods."""
