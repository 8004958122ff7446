"""Other projects' weights -> model folders. Only `gliometry models` imports this."""
