import pytest

from cnvstat import InputError
from cnvstat.io.samples.pedigrees import read_pedigree


@pytest.fixture
def read(tmp_path):
    def read_rows(*rows):
        (tmp_path / "a.fam").write_text("".join(f"{row} 0 1\n" for row in rows))
        return read_pedigree(tmp_path / "a.fam")[1]

    return read_rows


def test_unlisted_parents_are_shared_only_by_siblings(read, caplog):
    pedigree = read("A a dad mum", "A b dad mum", "B a dad 0", "B b DAD 0", "B dad 0 0")
    assert len(pedigree) == 8
    assert pedigree.sibship[:5].tolist() == [1, 1, 0, 0, -1]
    assert pedigree.family[:5].tolist() == [0, 0, 1, 1, 1]
    assert "2 parents without a row (dad, mum)" in caplog.text


def test_a_sheet_with_a_header_and_no_family_column(tmp_path):
    (tmp_path / "a.csv").write_text("Sample,Father ID,Mother ID\nk,d,m\nd,0,0\nm,,\nz,NA,NA\n")
    _, pedigree = read_pedigree(tmp_path / "a.csv")
    assert pedigree.individuals["IID"].to_list() == ["d", "k", "m", "z"]
    assert (pedigree.father[1], pedigree.mother[1]) == (0, 2)
    assert pedigree.is_singleton.tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["A a a m"], "family A: a is their own ancestor"),
        (["B x 0 0", "A a b m", "A b c n", "A c a o"], "family A: a is their own ancestor"),
        (["A a d m", "A b d m", "A c a b"], "family A: .* has a loop"),
        (["A a d m", "A b d n", "A c e m", "A f e n"], "family A: .* has a loop"),
        (["A a d m", "A b m d"], "family A: d is both a father and a mother"),
        (["A a d m", "A a d n"], "line 2: the ID A a is duplicated"),
        (["A a d m", "B a d m", "A a d m"], "line 3: the ID A a is duplicated"),
        ([f"A c{k} d m" for k in range(499)], "family A: .* over the limit of 500"),
    ],
)
def test_invalid_pedigree_reports_family_or_row(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(*rows)
