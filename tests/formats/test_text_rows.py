import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from napari_mtcryo.io.text_rows import numbers, rows, words


@given(st.lists(st.tuples(st.integers(-(2**62), 2**62), st.integers(-(10**12), 10**12), st.text()), min_size=1))
def test_rows_are_as_python_formats_them(table):
    whole, thousandths, texts = zip(*table)
    written = rows([numbers(np.array(whole)), numbers(np.array(thousandths) / 1000), words(texts)], ";")
    assert written.decode() == "".join(f"{a};{b / 1000:.3f};{c}\n" for a, b, c in table)
