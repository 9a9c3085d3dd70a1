"""Sound devices: the loudspeaker and the microphones."""
