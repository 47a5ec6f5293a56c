"""Simulated data with known answers, for tests, samples and the demo."""

from napari_mtcryo.simulate.microscope import tomogram
from napari_mtcryo.simulate.specimen import CRYO, Specimen
from napari_mtcryo.simulate.stack import serial_tomograms

__all__ = ["CRYO", "Specimen", "serial_tomograms", "tomogram"]
