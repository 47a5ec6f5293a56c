"""The Stitch dock and its review panel."""
