"""Responsive or progressive, from features of the enhancement hotspot (Ion-Margineanu et al.)."""
