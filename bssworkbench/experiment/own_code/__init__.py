"""Users' own algorithms: loading their files, and saving their code with an experiment."""
