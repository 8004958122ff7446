"""Training and export with torch and MONAI. The participant and group levels never import it."""
