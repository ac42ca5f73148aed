"""Faults against real pods, inside tests/testbed/cluster. scripts/chaos starts it."""
