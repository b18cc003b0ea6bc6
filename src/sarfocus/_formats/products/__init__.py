"""Readers of other people's files that describe themselves: CPHD, NISAR L0B and Gotcha."""
