"""NVIDIA GPUs: cuFFT and the kernels in the .cu files here, through CuPy."""
