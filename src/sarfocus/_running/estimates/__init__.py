"""What is learnt from the samples themselves: faults, the Doppler centroid, phase errors and wrong descriptions."""
