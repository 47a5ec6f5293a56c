"""Names of fields and columns, and counts, as people read them."""

_UNITS = {"deg_per_um": "°/µm", "per_um": "1/µm", "nm2": "nm²", "nm": "nm", "deg": "°", "angstrom": "Å", "gb": "GB"}


def heading(name: str) -> str:
    """Return "Mean length (nm)" for `mean_length_nm`."""
    unit = next((unit for unit in _UNITS if name.endswith(f"_{unit}")), None)
    words = name.removesuffix(f"_{unit}").replace("_", " ").capitalize()
    return f"{words} ({_UNITS[unit]})" if unit else words


def counted(count: int, noun: str) -> str:
    """Return "1 line" or "1,200 lines"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
