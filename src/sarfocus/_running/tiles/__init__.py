"""The ways of running tiles by pulses."""
