"""The Trace dock and its samples."""
