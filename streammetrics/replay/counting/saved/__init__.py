"""What makes saved counts fit with those of other shards and releases."""
