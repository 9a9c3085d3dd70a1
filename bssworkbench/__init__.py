"""See, hear and use blind source separation of sound."""
