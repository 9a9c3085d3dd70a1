"""What is done to a recording before it is separated."""
