"""Lessons, which are experiments with steps, and the courses that hold them."""
