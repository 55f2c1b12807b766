"""Helps to set a rig up: what the computer has, whether the devices work, and a first rig file."""
