"""Where a glioma will regrow, from voxel-wise radiomics (Cepeda et al., 2023)."""
