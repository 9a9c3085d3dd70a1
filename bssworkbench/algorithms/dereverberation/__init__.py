"""Removing late reverberation, alone or before separation."""
