"""Separation algorithms. They see the mixtures only, never the truth."""
