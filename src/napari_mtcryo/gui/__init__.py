"""The napari docks, readers, writers and samples."""
