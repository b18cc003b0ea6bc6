"""The project's own HDF5 files: echoes, images and comparisons."""
