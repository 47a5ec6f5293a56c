"""Amira and Avizo files (.am): lattices and spatial graphs."""
