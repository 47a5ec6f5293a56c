"""Have the sections traced that need it, on this machine or on a cluster."""

import logging
from collections.abc import Iterator, Sequence

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress, part
from napari_mtcryo.io.record import check_folder
from napari_mtcryo.workflows.project import sections
from napari_mtcryo.workflows.project.folder import Project
from napari_mtcryo.workflows.project.sections import Task

log = logging.getLogger(__name__)


def _trace_here(tasks: Sequence[Task], progress: Progress) -> Iterator[tuple[Task, str]]:
    for k, task in enumerate(tasks):
        yield task, task.run(part(progress, k / len(tasks), (k + 1) / len(tasks), f"{task.name}: "))


def trace_sections(
    project: Project, tasks: Sequence[Task], scheduler: str | None, progress: Progress
) -> dict[str, str]:
    """Return, for each section that had to be traced, what is wrong with it, or nothing."""
    pending = [task for task in tasks if not task.output.exists() and not sections.is_corrected(project, task)]
    if pending:
        check_folder(project.folder, "measure")
    if pending and scheduler:
        try:
            from napari_mtcryo.workflows.project.cluster import trace_on_cluster
        except ModuleNotFoundError as error:
            raise InputError(f"--scheduler needs Dask ({error}). Install the extra named cluster.") from error
        ended = trace_on_cluster(scheduler, pending, project.private.absolute() / "tiles", progress)
    else:
        if pending and pending[0].parameters.device == "gpu":
            from napari_mtcryo.tracing.device import choose

            choose("gpu")  # a missing GPU is not each tomogram's fault
        ended = _trace_here(pending, progress)
    problems = {}
    for task, problem in ended:
        problems[task.name] = problem
        if problem:
            log.info("Could not trace %s (%d of %d).", task.name, len(problems), len(pending))
        else:
            log.info("Traced %s (%d of %d).", task.name, len(problems), len(pending))
            sections.publish(project, task)
    for task in tasks:
        if task.name not in problems and task.output.exists():
            sections.publish(project, task)
    return problems
