"""Views as plain data. The window draws them live; export and the report draw them with matplotlib."""
