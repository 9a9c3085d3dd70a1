"""Users' own algorithms: the decorators, the loops that call their functions, and loading their files."""
