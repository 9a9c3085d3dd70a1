"""Sources, and the channels that carry them to the microphones."""
