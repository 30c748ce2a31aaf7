"""How a metric is named, found in a result, and judged."""
