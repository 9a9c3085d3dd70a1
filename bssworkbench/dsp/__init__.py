"""Signal processing that knows nothing of separation."""
