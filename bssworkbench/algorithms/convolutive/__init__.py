"""Algorithms that learn delays or filters in the time domain."""
