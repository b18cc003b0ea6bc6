"""The hardware that carries out the work which the algorithms describe."""
