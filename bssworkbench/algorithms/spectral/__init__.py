"""Algorithms that learn one matrix per frequency."""
