"""Stored numbers that are read only when they are needed: mapped, in HDF5 or MATLAB files, stacked or with gaps."""
