"""The machinery that algorithms share: loops, safeguards and scratch space."""
