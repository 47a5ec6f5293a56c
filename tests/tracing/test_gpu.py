"""The GPU path: on a GPU where there is one, and everywhere with its kernels compiled for the host."""

import ctypes
import importlib.util
import shutil
import subprocess
import sys
import types
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import scipy.fft
import scipy.ndimage

from napari_mtcryo import tracing
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.tracing import device, sweep, template
from napari_mtcryo.tracing.tiles import Budget
from tracing import planted

SOURCE = files("napari_mtcryo.tracing").joinpath("line_sums.cu").read_text("utf-8")
ON_THE_HOST = """
#define __global__
struct Index { unsigned x, y, z; };
static thread_local Index threadIdx, blockIdx, blockDim, gridDim;
%s
#include <utility>
template <class... A, std::size_t... I> void launch(void (*kernel)(A...), void** given, std::index_sequence<I...>) {
  for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++)
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
        for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++) kernel(*(A*)given[I]...);
}
template <class... A> void launch(void (*kernel)(A...), void** given) {
  launch(kernel, given, std::index_sequence_for<A...>());
}
extern "C" void run(int second, unsigned x, unsigned y, unsigned z, unsigned threads, void** given) {
  gridDim = {x, y, z}, blockDim = {threads, 1, 1};
  second ? launch(best_sums, given) : launch(segment_sums, given);
}
"""


@pytest.fixture(scope="module")
def volume():
    return Volume(planted.draw([[(40, 20, 10), (50, 130, 170)]], shape=(37, 62, 75)), 2.4)


@pytest.fixture
def numpy_as_cupy(monkeypatch, tmp_path):
    if not shutil.which("g++"):
        pytest.skip("g++ is needed to run the CUDA source on the host")

    def raw_module(code):
        (tmp_path / "host.cpp").write_text(ON_THE_HOST % code)
        subprocess.run(["g++", "-O2", "-shared", "-fPIC", "host.cpp", "-o", "host.so"], cwd=tmp_path, check=True)
        run = ctypes.CDLL(str(tmp_path / "host.so")).run

        def launch(name, grid, block, arguments):
            assert all(value.flags.c_contiguous for value in arguments)
            values = [np.array(value.ctypes.data if value.ndim else value) for value in arguments]
            pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
            run(name == "best_sums", *(*grid, 1)[:3], *block, pointers)

        return types.SimpleNamespace(get_function=lambda name: lambda *call: launch(name, *call))

    cupy, cupyx = types.ModuleType("cupy"), types.ModuleType("cupyx")
    runtime = types.SimpleNamespace(getDevice=lambda: 0, getDeviceProperties=lambda _: {"name": b"the host"})
    runtime.deviceGetPCIBusId = lambda _: "0000:01:00.0"
    vars(cupy).update(asnumpy=np.asarray, RawModule=raw_module, cuda=types.SimpleNamespace(runtime=runtime))
    cupy.__getattr__, cupyx.scipy = lambda name: getattr(np, name), scipy
    modules = {"cupy": cupy, "cupyx": cupyx, "cupyx.scipy": scipy, "cupyx.scipy.fft": scipy.fft}
    for name, module in (modules | {"cupyx.scipy.ndimage": scipy.ndimage}).items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.delitem(sys.modules, "napari_mtcryo.tracing.cuda", raising=False)
    yield
    del sys.modules["napari_mtcryo.tracing.cuda"]


def test_the_cuda_path_gives_the_cpus_fields_on_the_host(volume, numpy_as_cupy):
    ours, theirs = (tracing.match(volume, tracing.TraceParameters(device=name)) for name in ("cpu", "auto"))
    assert (ours.device, theirs.device) == ("CPU", "GPU (the host)")
    assert np.array_equal(ours.score.data, theirs.score.data) and np.array_equal(ours.direction, theirs.direction)


def test_the_kernels_compile_for_an_h100():
    found = importlib.util.find_spec("nvidia")
    folders = found.submodule_search_locations if found else []
    libraries = [path for folder in folders for path in Path(folder).glob("cuda_nvrtc/lib/libnvrtc.so*")]
    if not libraries:
        pytest.skip("NVRTC is not installed")
    nvrtc, program, size = ctypes.CDLL(str(libraries[0])), ctypes.c_void_p(), ctypes.c_size_t()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), SOURCE.encode(), b"line_sums.cu", 0, None, None) == 0
    assert nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"-arch=sm_90")) == 0
    assert nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size)) == 0 and size.value > 0


def test_a_gpu_gives_the_cpus_fields(volume):
    gpu = device.choose("auto")
    if gpu.name == "CPU":
        pytest.skip("there is no GPU")
    ours, theirs = (tracing.match(volume, tracing.TraceParameters(device=name)) for name in ("cpu", "gpu"))
    assert np.mean(ours.response != theirs.response) < 1e-2  # the transforms round differently
    assert np.mean(abs(ours.score.data.astype(int) - theirs.score.data) > 1) < 1e-2
    fans = template.fans(tuple(ours.scene.image.voxel_size_nm.tolist()), ours.tube.ring_nm)
    score, direction = sweep.sweep(ours.response, fans, ours.noise, Budget(gpu), silent)
    assert np.array_equal(score, ours.score.data) and np.array_equal(direction, ours.direction)


def test_asking_for_a_missing_gpu_is_a_clear_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "napari_mtcryo.tracing.cuda", None)
    assert device.choose("auto").name == "CPU"
    with pytest.raises(InputError, match=r"no GPU can be used.*cuda12"):
        device.choose("gpu")
