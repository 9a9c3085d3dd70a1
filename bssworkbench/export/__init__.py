"""Results as files: audio, demixers, reports and scripts."""
