"""Files that describe themselves (CPHD, NISAR L0B, Gotcha), and what any satellite's raw echoes need."""
