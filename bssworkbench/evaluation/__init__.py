"""How well a run separates: measures, the papers' claims and comparisons."""
