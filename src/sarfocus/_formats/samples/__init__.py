"""The files that a description's [samples] names, one module a container."""
