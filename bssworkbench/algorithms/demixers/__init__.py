"""What an algorithm learns: values that can filter a signal and show their taps."""
