"""What the window acts on: the document, the runner and playback."""
