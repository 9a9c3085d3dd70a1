"""Experiments: what a preset holds, the run loop, claims, figures and export. No Qt."""
