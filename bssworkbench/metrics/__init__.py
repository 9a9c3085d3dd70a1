"""Measures of separation."""
