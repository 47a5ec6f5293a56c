"""Accuracy against planted answers. These are slow, and run only when named."""
