"""Sources, and the systems that carry them to the microphones."""
