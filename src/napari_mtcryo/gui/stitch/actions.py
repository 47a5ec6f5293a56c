"""The keys of the Stitch dock. Those that the Edit dock's review has too mean the same there."""

from napari_mtcryo.gui.actions import REDO, UNDO, Action

MOST_CANDIDATES = 7


def _candidate(rank: int) -> Action:
    help = f"Link the end to candidate {rank + 1} of the list."
    return Action(f"Candidate {rank + 1}", str(rank + 1), help, lambda dock: dock.review.answer_by_rank(rank))


ACCEPT = _candidate(0)._replace(name="Accept", keys="Y 1", help="Take the first candidate, and go on.")
NO_PARTNER = Action("No partner", "N", "Say that the tube ends here.", lambda dock: dock.review.answer(None))
SKIP = Action("Skip", "J", "Put this question last, and fly to the next.", lambda dock: dock.review.skip())
TRACE = Action(
    "Trace the tube", "T", "Trace in the next tomogram, where the tube should go on.", lambda dock: dock.review.trace()
)

ACTIONS = [ACCEPT, *map(_candidate, range(1, MOST_CANDIDATES)), NO_PARTNER, SKIP, TRACE, UNDO, REDO]
