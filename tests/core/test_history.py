from napari_mtcryo.core.history import History


def test_steps_are_undone_and_redone_in_order_and_stop_at_either_end():
    history = History("a")
    history.push("b", "to b")
    history.push("c", "to c")
    assert [history.undo(), history.undo(), history.undo()] == ["b", "a", "a"]
    assert (history.undo_name, history.redo_name) == ("", "to b")
    assert [history.redo(), history.redo(), history.redo()] == ["b", "c", "c"]


def test_a_new_step_drops_what_was_undone():
    history = History("a")
    history.push("b")
    history.undo()
    history.push("c")
    assert not history.can_redo
    assert history.undo() == "a"


def test_only_the_latest_steps_are_kept():
    history = History(0, limit=3)
    for value in range(1, 10):
        history.push(value)
    assert [history.undo() for _ in range(4)] == [8, 7, 6, 6]
