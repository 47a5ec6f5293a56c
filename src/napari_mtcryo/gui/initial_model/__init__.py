"""The Initial model dock."""
