"""One script, in each of the three APIs that are translated."""
