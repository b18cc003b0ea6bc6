"""Plans: the choice of algorithm and device, the memory that a job needs, and the run itself."""
