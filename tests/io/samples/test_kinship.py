"""Every kinship format gives the same matrix, and bad files give a message with the cause."""

import gzip

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from cnvstat.data.relatedness.structure import store_matrix
from cnvstat.errors import InputError
from cnvstat.events import Note, collect_events
from cnvstat.io.samples import kinship_matrices
from cnvstat.io.samples.kinship import read_kinship

SAMPLES = pl.DataFrame({"sample": list("abcd")})
# The files list the samples in another order than the cohort.
IDS = list("cabd")
MATRIX = np.array([[1, 0.5, 0.25, 0], [0.5, 1, 0, 0], [0.25, 0, 1, 0], [0, 0, 0, 1]])
EXPECTED = MATRIX[np.ix_([1, 2, 0, 3], [1, 2, 0, 3])]
LOWER = [(i, j, MATRIX[i, j]) for i in range(4) for j in range(i + 1)]
GCTA_IDS = "".join(f"{name}\t{name}\n" for name in IDS)


def format_rows(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def label_rows(matrix):
    return [[name, *row] for name, row in zip(IDS, matrix, strict=True)]


FORMATS = {
    "plink2": {"k.kin0": "#FID1\tIID1\tFID2\tIID2\tKINSHIP\n0\tc\t0\ta\t0.25\n0\tb\t0\tc\t0.125\n"},
    "king": {"k.kin0": "FID1 ID1 FID2 ID2 N_SNP Kinship\nc c a a 9 0.25\nb b c c 9 0.125\n"},
    "uk_biobank": {"k.dat": "ID1 ID2 IBS0 Kinship\nc a 0 .25\na c 0 .25\nb c 0 .125\n-1 d 0 .2\n"},
    "noise": {"k.csv": "id1,id2,kinship\nc,a,0.25\nb,c,0.125\na,d,-0.01\nb,d,0.02\n"},
    "twice_kinship": {"k.txt": "ID1 ID2 Kinship\nc a 0.5\nb c 0.25\na a 1\n"},
    "pi_hat": {"k.genome": " FID1 IID1 FID2 IID2 PI_HAT\n c c a a 0.5\n b b c c 0.25\n"},
    "gcta_sparse": {"k.grm.sp": format_rows(e for e in LOWER if e[2]), "k.grm.id": GCTA_IDS},
    "gcta_binary": {
        "k.grm.bin": np.array([value for *_, value in LOWER], "<f4").tobytes(),
        "k.grm.id": GCTA_IDS,
    },
    "gcta_text": {
        "k.grm.gz": gzip.compress(format_rows((i + 1, j + 1, 99, v) for i, j, v in LOWER).encode()),
        "k.grm.id": GCTA_IDS,
    },
    "saige": {
        "k.mtx": "%%MatrixMarket matrix coordinate real symmetric\n4 4 10\n"
        + format_rows(((i + 1, j + 1, value) for i, j, value in LOWER), " "),
        "k.mtx.sampleIDs.txt": "\n".join(IDS),
    },
    "header": {"k.txt": format_rows([IDS, *MATRIX], " ")},
    "labels": {"k.txt": format_rows(label_rows(MATRIX))},
    "r_table": {"k.txt": format_rows([IDS, *label_rows(MATRIX / 2)])},
    "csv": {"k.csv": format_rows([['""', *IDS], *label_rows(MATRIX)], ",")},
    "semicolons": {
        "k.csv": format_rows([["id", *IDS], *label_rows(MATRIX)], ";").replace(".", ",")
    },
    "plink_square": {"k.rel": format_rows(MATRIX), "k.rel.id": "#FID\tIID\n" + GCTA_IDS},
}


def read_files(directory, files, samples=SAMPLES):
    for name, content in files.items():
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    matrix, is_known = read_kinship(directory / next(iter(files)), samples)
    return store_matrix(matrix).multiply_values(np.eye(len(samples))), is_known


@pytest.mark.parametrize("name", FORMATS)
def test_format_gives_the_relationship_matrix(tmp_path, name):
    np.testing.assert_allclose(read_files(tmp_path, FORMATS[name])[0], EXPECTED)


@pytest.mark.parametrize("name", ["header", "gcta_sparse"])
def test_sample_outside_a_matrix_is_unknown(tmp_path, name):
    matrix, is_known = read_files(tmp_path, FORMATS[name], pl.DataFrame({"sample": list("acx")}))
    assert is_known.tolist() == [True, True, False]
    np.testing.assert_allclose(matrix, [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ID1 ID2 Kinship\nx y 0.25\n", "the cohort"),
        ("ID1 ID2 Kinship\na b 0.25\nb a 0.1\n", "line 3.*asymmetric"),
        ("ID1 ID2 Kinship\na b high\n", "line 2"),
        (format_rows([IDS, *np.triu(MATRIX)]), "asymmetric in row 1, column 2"),
        (format_rows([IDS, *(1 - MATRIX)]), "far from positive"),
        (format_rows([IDS, *(2 * np.eye(4) - 1)]), "far from positive"),
        (format_rows(MATRIX), "needs its sample IDs"),
        (format_rows([IDS, *MATRIX]).replace("0.25", "NA"), "not a matrix of numbers"),
        ("", "contains no matrix"),
    ],
)
def test_bad_file_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_files(tmp_path, {"k.txt": content})


@pytest.mark.parametrize("name", ["r_table", "gcta_binary"])
def test_dense_matrix_above_the_limit_is_rejected(tmp_path, monkeypatch, name):
    monkeypatch.setattr(kinship_matrices, "MAX_DENSE_SAMPLES", 3)
    with pytest.raises(InputError, match="limit of 3 samples"):
        read_files(tmp_path, FORMATS[name])


def test_thresholded_matrix_is_repaired_and_reported():
    # A parent of five children whose own relationships fell below the threshold.
    matrix = np.eye(6)
    matrix[0, 1:] = matrix[1:, 0] = 0.5
    with collect_events() as log:
        repaired = store_matrix(sparse.csr_array(matrix)).multiply_values(np.eye(6))
    assert np.linalg.eigvalsh(repaired).min() > -1e-12
    assert "down to -0.118" in log.get_events(Note)[0].message
