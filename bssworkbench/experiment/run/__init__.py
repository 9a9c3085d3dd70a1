"""Running an experiment: the loop, its history, groups of runs and the transport."""
