"""Units of length, as files spell them."""

import unicodedata

_SPELLINGS = {
    1e-3: "pm picometer picometre",
    0.1: "a å ang angst angstrom angstroem ångström ångstrom",
    1.0: "nm nanometer nanometre",
    1e3: "um μm micron micrometer micrometre",
    1e6: "mm millimeter millimetre",
    1e7: "cm centimeter centimetre",
    2.54e7: "inch",
    1e9: "m meter metre",
}
_NANOMETRES = {word + plural: nm for nm, words in _SPELLINGS.items() for word in words.split() for plural in ("", "s")}


def nanometres(unit: object) -> float | None:
    """Return the length of a unit in nm, or None if it is no length."""
    return _NANOMETRES.get(unicodedata.normalize("NFKC", str(unit)).strip().lower())
