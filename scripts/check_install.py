"""Check the napari-mtcryo that is installed in the Python that runs this, from an empty folder.

    python scripts/check_install.py         # on Linux without a screen, after xvfb-run -a

It runs the demo and converts its lines with the command. Where napari is installed, it then uses every dock and
sample from napari's menus, and saves and opens each format. The first failure ends it.
"""

import importlib.metadata
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import napari_mtcryo

PLUGIN = "napari-mtcryo"


def check_command() -> None:
    def mtcryo(*arguments: str) -> None:
        subprocess.run([shutil.which("mtcryo", path=sysconfig.get_path("scripts")), *arguments], check=True)

    mtcryo("demo", "-o", "demo", "--no-viewer")
    for suffix in (".am", ".mod", ".star"):
        mtcryo("convert", "demo/sections/section_1.csv", f"lines{suffix}")
    mtcryo("compare", "lines.am", "lines.mod")


def entries(menu: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each action below a menu, with its path."""
    for action in menu.actions():
        name = f"{path}/{action.text().replace('&', '')}"
        yield from entries(action.menu(), name) if action.menu() else [(name, action)]


def check_napari() -> None:
    import napari
    import npe2
    import qtpy

    viewer, failures = napari.Viewer(), []
    sys.excepthook = lambda *error: (failures.append(error[1]), sys.__excepthook__(*error))
    window, offered = viewer.window, npe2.PluginManager.instance().get_manifest(PLUGIN).contributions
    print(f"napari {napari.__version__}, {qtpy.API_NAME} {qtpy.QT_VERSION}")

    def wait(until: Any) -> None:
        deadline = time.monotonic() + 120
        while not (failures or until()):
            assert time.monotonic() < deadline, "nothing happened"
            time.sleep(0.02)
            qtpy.QtWidgets.QApplication.processEvents()
        qtpy.QtWidgets.QApplication.processEvents()
        assert not failures, failures

    def choose(menu: Any, name: str) -> None:
        ((path, action),) = (each for each in entries(menu) if each[0].endswith(f"/mtcryo/{name}"))
        print(menu.title().replace("&", "") + path, flush=True)
        action.trigger()

    for widget in offered.widgets:
        choose(window.plugins_menu, widget.display_name)
        wait(lambda name=widget.display_name: any(each.startswith(name) for each in window.dock_widgets))
    for sample in offered.sample_data:
        viewer.layers.clear()
        choose(window.file_menu, sample.display_name)
        wait(lambda: len(viewer.layers))

    def opened(path: str, name: str) -> Any:
        viewer.layers.clear()
        viewer.open(path, plugin=PLUGIN)
        wait(lambda: name in viewer.layers)
        return viewer.layers[name]

    sources = {"image": "demo/simulated/section_1.mrc", "vectors": "demo/sections/section_1.csv"}
    for writer in offered.writers:
        for suffix in writer.filename_extensions:
            viewer.layers.selection.active = opened(sources[writer.layer_types[0]], "section_1")
            assert viewer.layers.save(f"saved{suffix}", selected=True, plugin=PLUGIN)
            opened(f"saved{suffix}", "saved")
            print(f"Saved and opened {suffix}", flush=True)
    opened("demo", "stitched")
    viewer.close()


def main() -> None:
    print(f"{PLUGIN} {importlib.metadata.version(PLUGIN)} in {Path(napari_mtcryo.__file__).parent}")
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}", flush=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        os.environ |= {"NAPARI_CONFIG": str(Path(folder, "napari.yaml")), "MTCRYO_AUTOSAVE": folder}
        check_command()
        if importlib.util.find_spec("napari"):
            check_napari()
        else:
            print("napari is not installed, so only the command was checked.")
    print("All is well.")


if __name__ == "__main__":
    main()
