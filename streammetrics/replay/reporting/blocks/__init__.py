"""Each group's `to_dict()`, worked out for a block of groups at a time.

A result for one small group spends nearly all its time on calls to NumPy with a few numbers.
"""
