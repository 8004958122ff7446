"""Reading and writing tables, and the closed vocabularies of their cells."""
