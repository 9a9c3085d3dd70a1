"""Reading and writing signals."""
