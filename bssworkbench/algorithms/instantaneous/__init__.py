"""Algorithms that learn one matrix."""
