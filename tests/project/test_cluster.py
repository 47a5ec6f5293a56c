"""A real scheduler and two worker processes on loopback, started as the docs say."""

import json
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import psutil
import pytest
from distributed import Client

from napari_mtcryo import io
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.tracing import device
from napari_mtcryo.workflows.project import cluster as on_cluster
from napari_mtcryo.workflows.project.run import run

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, started = tmp_path_factory.mktemp("dask"), []

    def start(*words):
        command = [sys.executable, "-m", "dask", *words, *LOOPBACK, "--scheduler-file", folder / "scheduler.json"]
        started.append(psutil.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", folder)
        with Client(scheduler_file=str(folder / "scheduler.json"), timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
            yield json.loads((folder / "scheduler.json").read_text())["address"], client, started
    finally:
        for process in started:
            if process.poll() is None:
                process.kill()
            process.wait()


def test_sections_give_the_local_result_and_nothing_listens_beyond_loopback(cluster, stack, finished, results):
    hosts = set()

    def look(_):
        listening = (each for process in (*cluster[2], psutil.Process()) for each in process.net_connections())
        hosts.update(each.laddr.ip for each in listening if each.status == "LISTEN")

    folder = stack[1].with_name("new")
    assert run(stack[0], folder, scheduler=cluster[0], progress=look).complete
    assert results(folder) == results(finished / "project") and hosts == {"127.0.0.1"}


def test_tiles_give_the_local_result_and_carry_no_voxels(cluster, stack, tmp_path, monkeypatch):
    volume = io.read_volume(stack[0][0])
    io.write_volume(tmp_path / "wide.mrc", Volume(np.pad(volume.data, [(0, 0), (0, 0), (0, 400)], "symmetric"), 2.4))
    sizes, submit = [], Client.submit

    def weighing(client, function, **options):
        sizes.append(len(function.args[0]))
        return submit(client, function, **options)

    monkeypatch.setattr(on_cluster, "LARGE_VOXELS", 1e6)
    monkeypatch.setattr(Client, "submit", weighing)
    for name, scheduler in (("here", None), ("there", cluster[0])):
        run([tmp_path / "wide.mrc"], tmp_path / name, scheduler=scheduler)
    assert (tmp_path / "here/sections/wide.csv").read_bytes() == (tmp_path / "there/sections/wide.csv").read_bytes()
    assert len(sizes) >= 8 and max(sizes) < 200_000 and not (tmp_path / "there/.mtcryo/tiles").exists()


def test_a_worker_may_be_killed_and_a_tomogram_bad(cluster, stack, finished, results):
    address, client, (_, victim, _) = cluster
    held = []

    def kill(_):
        if not held:
            victim.suspend()
            pids = {worker: info for worker, info in client.processing().items() if info}
            if len(pids) < 2:
                return victim.resume()
            held.append(pids)
            victim.kill()

    folder = stack[1].with_name("new")
    outcome = run([*stack[0], folder / "absent.mrc"], folder, scheduler=address, progress=kill)
    assert held and victim.wait(10) != 0 and not outcome.complete and "absent.mrc" in outcome.notices[0]
    assert results(folder / "sections") == results(finished / "project/sections")


def test_a_scheduler_that_is_not_there_is_named(stack, mtcryo, monkeypatch):
    monkeypatch.setattr(on_cluster, "Client", lambda address, **options: Client(address, **options | {"timeout": 0.3}))
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        status, _, message = mtcryo("run", *stack[0], "-o", stack[1].with_name("new"), "--scheduler", address)
    assert status == 2 and address in message


def test_tasks_take_turns_on_each_gpu():
    inside, most = [], {}

    def task(card):
        with on_cluster.gpu_to_ourselves(replace(device.cpu(), card=card)):
            inside.append(card)
            time.sleep(0.05)
            most[card] = max(most.get(card, 0), inside.count(card))
            inside.remove(card)

    threads = [threading.Thread(target=task, args=[card]) for card in ["test:1", "test:2"] * 3]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert most == {"test:1": 1, "test:2": 1}
