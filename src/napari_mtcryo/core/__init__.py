"""The types that every feature shares. Everything here is zyx and nanometres."""
