name: napari-mtcryo
display_name: mtcryo
categories: [Segmentation, Annotation, Measurement, IO]
contributions:
  commands:
    - {id: napari-mtcryo.trace, title: Trace, python_name: "napari_mtcryo.gui.trace.dock:TraceDock"}
    - {id: napari-mtcryo.edit, title: Edit, python_name: "napari_mtcryo.gui.edit.dock:EditDock"}
    - {id: napari-mtcryo.stitch, title: Stitch, python_name: "napari_mtcryo.gui.stitch.dock:StitchDock"}
    - {id: napari-mtcryo.measure, title: Measure, python_name: "napari_mtcryo.gui.measure.dock:MeasureDock"}
    - {id: napari-mtcryo.initial_model, title: Initial model, python_name: "napari_mtcryo.gui.initial_model.dock:InitialModelDock"}
    - {id: napari-mtcryo.read, title: Open tomograms and lines, python_name: "napari_mtcryo.gui.readers:get_reader"}
    - {id: napari-mtcryo.write_lines, title: Save lines, python_name: "napari_mtcryo.gui.writers:write_lines_layer"}
    - {id: napari-mtcryo.write_volume, title: Save a volume, python_name: "napari_mtcryo.gui.writers:write_image_layer"}
    - {id: napari-mtcryo.sample_plastic, title: Simulated plastic section, python_name: "napari_mtcryo.gui.samples:plastic"}
    - {id: napari-mtcryo.sample_traced, title: Simulated plastic section with lines, python_name: "napari_mtcryo.gui.samples:traced"}
    - {id: napari-mtcryo.sample_cryo, title: Simulated cryo tomogram, python_name: "napari_mtcryo.gui.samples:cryo"}
    - {id: napari-mtcryo.sample_sections, title: Simulated serial sections, python_name: "napari_mtcryo.gui.samples:sections"}
    - {id: napari-mtcryo.sample_centrosome, title: Simulated centrosome, python_name: "napari_mtcryo.gui.samples:centrosome"}
    - {id: napari-mtcryo.sample_classes, title: Simulated class averages, python_name: "napari_mtcryo.gui.samples:classes"}
  widgets:
    - {command: napari-mtcryo.trace, display_name: Trace, tabify: true}
    - {command: napari-mtcryo.edit, display_name: Edit, tabify: true}
    - {command: napari-mtcryo.stitch, display_name: Stitch, tabify: true}
    - {command: napari-mtcryo.measure, display_name: Measure, tabify: true}
    - {command: napari-mtcryo.initial_model, display_name: Initial model, tabify: true}
  readers:
    - command: napari-mtcryo.read
      accepts_directories: true
      filename_patterns: ["*.mrc", "*.rec", "*.st", "*.ali", "*.ccp4", "*.map", "*.mrcs", "*.join", "*.gz", "*.tif", "*.tiff", "*.am", "*.zarr", "*.csv", "*.tsv", "*.mod", "*.star", "*.txt", "project.json"]
  writers:
    - {command: napari-mtcryo.write_lines, display_name: Lines, layer_types: [vectors], filename_extensions: [.csv, .am, .mod, .star]}
    - {command: napari-mtcryo.write_volume, display_name: MRC volume, layer_types: [image], filename_extensions: [.mrc]}
  sample_data:
    - {key: plastic, display_name: Simulated plastic section, command: napari-mtcryo.sample_plastic}
    - {key: traced, display_name: Simulated plastic section with lines, command: napari-mtcryo.sample_traced}
    - {key: cryo, display_name: Simulated cryo tomogram, command: napari-mtcryo.sample_cryo}
    - {key: sections, display_name: Simulated serial sections, command: napari-mtcryo.sample_sections}
    - {key: centrosome, display_name: Simulated centrosome, command: napari-mtcryo.sample_centrosome}
    - {key: classes, display_name: Simulated class averages, command: napari-mtcryo.sample_classes}
