"""The two radiomics studies, and what they share."""
