from contextlib import suppress
from random import Random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sarfocus import InputError
from sarfocus._formats.tables import read_column, read_samples_table, read_table


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize("marks", [",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."])
def test_a_table_reads_the_same_however_it_is_saved(saved, marks):
    random = Random(marks)
    for seed in range(20):
        form = random.choice(["%r", "%.17e", "%.17E", '"%r"', " %r"])
        ending = random.choice(["\n", "\r\n", "\r", "\n\n"])
        title = random.choice(["", "\ufeff", "Flight 3, east leg\n\n", "# 1 2 3\n", "sep=;\n"])
        names = random.choice([("x_m", "y_m", "z_m"), ("X_M", "Y_M", "Z_M"), ("x (m)", "y [m]", "Z (m)")])
        values = np.random.default_rng(seed).normal(size=(4, 3)) * [1e-7, 1, 1e5]
        rows = [names, *([(form % value).replace(".", marks[1]) for value in row] for row in values.tolist())]
        path = saved(title + ending.join(marks[0].join(row) for row in rows))
        assert_array_equal(read_samples_table(path), values)
        table = read_table(path, ("x_m", "y_m"))
        assert table.names == ["x_m", "y_m", "z_m"]
        assert_array_equal(table.column(2).values, values[:, 2])


def test_any_text_is_read_or_refused_plainly(saved):
    random = Random(0)
    for _ in range(300):
        path = saved("".join(random.choices([*'01,.;-e"j#| \t\n\n', "x_m", "nan"], k=random.randint(0, 25))))
        with suppress(InputError):
            assert read_samples_table(path).size > 0
        with suppress(InputError):
            assert read_column(path, 2, "gain_db").values.size == 2
        with suppress(InputError):
            assert read_table(path, ["x_m"]).column(0).values.size > 0


@pytest.mark.parametrize(
    "text",
    [
        "1+2i,-0.5i\n3,4e1-1e-1i",
        "(1+2j) (0+-0.5j)\n(3+0j) (40-0.1j)",
        "1 + 2I; −0,5J\n3; 40 - 0,1i",
        ",,\n,1+2j,-.5j,\n,3,40-.1j,\n,,",
    ],
)
def test_complex_samples(saved, text):
    assert_array_equal(read_samples_table(saved(text)), [[1 + 2j, -0.5j], [3, 40 - 0.1j]])


@pytest.mark.parametrize("text", ["17\n16.5\n-2", "Gain (dB)\n17\n16,5\n-2\n", "17,16.5,-2", "17;\n16,5;\n-2;"])
def test_one_number_a_pulse(saved, text):
    assert_array_equal(read_column(saved(text), 3, "gain_db").values, [17, 16.5, -2])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("pulse,gain\n0,17\n1,16\n2,15", "two columns or have a decimal comma"),
        ("0 17\n1 16\n2 15", "2 columns"),
        ("17\n\n1O\n15", "Line 3, column 1, holds '1O'"),
        ("17\nnan\n15", "Line 2 has nan"),
        ("17\n2j\n15", "not a real number"),
        ("17\n16\n15".encode("utf-16"), "UTF-8"),
        ("gain", "no rows of numbers"),
    ],
)
def test_a_doubtful_column_is_refused(saved, text, words):
    with pytest.raises(InputError, match=words):
        read_column(saved(text), 3, "gain_db")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1 2 4\n4 5 6\n7 8", "Line 3 has 2 values, but line 1 has 3"),
        ("1,2,4\n4,,6", "Line 2, column 2, is empty"),
        ("1,2,4\n#N/A,5,6\n7,8,9", "Line 2, column 1, holds '#N/A'"),
        ("#DIV/0!,#N/A,4\n4,5,6", "Line 1, column 1, holds '#DIV/0!'"),
        ("1.5,(2.5)\n4,5", r"holds '\(2.5\)'"),
        ("1.234,5;2\n3;4", "marks for thousands"),
        ("1,234\t567\n-2,001\t4", "decimals or thousands"),
        ("-2.586;75\n412;1.003", "mark in -2.586 may be for decimals or thousands"),
        (",0,1,2,3\n0,5,6,7,9", "numbers the columns"),
        ("n,a\n0,5\n1,6\n2,3\n3,1", "numbers the rows"),
    ],
)
def test_doubtful_samples_are_refused(saved, text, words):
    with pytest.raises(InputError, match=words):
        read_samples_table(saved(text))
