"""What users pass, turned into checked NumPy arrays."""
