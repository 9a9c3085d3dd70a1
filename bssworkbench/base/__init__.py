"""What every layer shares: errors, limits, declared settings, locations and safe writing."""
