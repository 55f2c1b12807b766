"""Cameras, filters and lamps, the sequencing that makes fields of them, and a simulated rig."""
