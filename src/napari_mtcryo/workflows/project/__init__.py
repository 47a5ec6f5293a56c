"""A whole stack in one folder: trace, stitch and measure, redoing only what has changed."""
