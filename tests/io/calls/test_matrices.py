"""Copy-number matrices give the same calls in every layout."""

import gzip
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cnvstat
from cnvstat.data.preparation import select_samples
from tests.inputs import format_calls, make_frame

CASES = Path(__file__).parents[1] / "cases"
BY_SITE = "site,chrom,start,end,ann,bo,cy\na,1,100,200,2,1,NA\nb,2,300,400,3.5,2,2.2\n"
BY_SAMPLE = "sample,1:100-200,2:300-400\nann,2,3.5\nbo,1,2\ncy,NA,2.2\n"
GENES = make_frame("gene chrom start end", "a 1 100 200", "b 2 300 400")
SHEET = make_frame("sample sex", "ann F", "bo M", "cy F")


def assert_expected_cohort(cohort):
    assert format_calls(cohort) == ["bo 1:100-200 -1", "ann 2:300-400 +2"]
    assert cohort.calls["copies"].to_list() == [1, 3.5]
    assert cohort.neutral_segments.select("person", "copies").rows() == [(2, 2.2)]
    assert cohort.no_calls.rows() == [(2, "1", 100, 200)]


@pytest.mark.parametrize(
    "text",
    [
        BY_SITE,
        BY_SAMPLE,
        BY_SITE.replace(",", "\t").replace("NA", ""),
        BY_SITE.replace(",", ";").replace(".", ","),
        BY_SITE.replace(",", "  ").replace("NA", "-9"),
        "Copy numbers\n\n" + BY_SITE.replace("\n", ",\r\n"),
        BY_SAMPLE.replace("sample,", ""),
        BY_SAMPLE.replace("1:100-200,2:300-400", "chr1_100_200,chr2_300_400"),
        "cy,bo,ann,end,start,chrom,site,x\nNA,1,2,200,100,1,a,u\n2.2,2,3.5,400,300,2,b,v\n",
        BY_SITE + "a,1,100,200,2,1,NA\n",
        ",ann,bo,cy\nchr1:100-200,2,1,.\nchr2:300-400,3.5,2,2.2\n",
    ],
)
def test_layouts_read_identically(write, text):
    assert_expected_cohort(cnvstat.read(write("a.txt", text)))


def test_frame_and_parquet_read_as_text_does(write, tmp_path):
    frame = pl.read_csv(write("a.csv", BY_SITE), null_values="NA")
    frame.write_parquet(tmp_path / "a.parquet")
    assert_expected_cohort(cnvstat.read(frame))
    assert_expected_cohort(cnvstat.read(tmp_path / "a.parquet"))


@pytest.mark.parametrize("sheet", [None, SHEET])
@pytest.mark.parametrize(
    "text", ["x,ann,bo,cy\nA,2,1,NA\nb,3.5,2,2.2\n", "x,a,b\nann,2,3.5\nbo,1,2\ncy,NA,2.2\n"]
)
def test_genes_give_positions_in_either_orientation(write, text, sheet):
    assert_expected_cohort(cnvstat.read(write("a.csv", text), sheet, genes=GENES))


def test_sites_with_one_position_stay_distinct(write):
    cohort = cnvstat.read(write("a.csv", BY_SITE.replace("2,300,400", "1,100,200")))
    assert cohort.sites.select("end", "name").rows() == [(200, "a"), (201, "b")]


def test_gistic_lesions():
    assert format_calls(cnvstat.read(CASES / "gistic-lesions/a.txt")) == ["ann 1:1000-9000 +1"]


def test_gistic_deletion_peaks_are_losses_and_amplitude_rows_are_skipped(write):
    text = (CASES / "gistic-lesions/a.txt").read_text()
    row = "Deletion Peak 1{}\t2q\tchr2:10-90(probes 1:9)\t0.01\t{}\t{}\t{}\t\n"
    text += row.format("", "0: t>-0.1", 0, 2) + row.format(" - CN values", "Actual", 0.02, -1.4)
    calls = format_calls(cnvstat.read(write("a.txt", text)))
    assert calls == ["ann 1:1000-9000 +1", "bo 2:10-90 -2"]


def test_gistic_genes_without_positions_are_named_sites():
    cohort = cnvstat.read(CASES / "gene-matrix/a.txt")
    calls = cohort.calls.join(cohort.sites, on=["chrom", "start", "end"]).sort("name")
    assert calls.select("name", "chrom", "person", "change").rows() == [
        ("GENEA", "unplaced", 0, -1),
        ("GENEB", "unplaced", 1, 2),
    ]


def test_cbioportal_log2_ratios_are_classified_by_thresholds(write):
    text = "Hugo_Symbol\tEntrez_Gene_Id\tann\tbo\na\t1\t-0.8\t0.1\nb\t2\t0\t0.45\n"
    cohort = cnvstat.read(write("data_log2_cna.txt", text), genes=GENES)
    assert format_calls(cohort) == ["ann 1:100-200 -1", "bo 2:300-400 +1"]
    assert cohort.calls["log2"].to_list() == [-0.8, 0.45]


def test_ploidy_is_the_autosomal_mode_unless_specified(write):
    path = write("a.csv", "site,ann,bo,cy\n1:1-9,1,1,2\n")
    assert format_calls(cnvstat.read(path)) == ["cy 1:1-9 +1"]
    assert format_calls(cnvstat.read(path, ploidy=2)) == ["ann 1:1-9 -1", "bo 1:1-9 -1"]
    path = write("x.csv", "site,ann,bo,cy\nX:9000000-9000009,1,1,2\n")
    assert format_calls(cnvstat.read(path, SHEET)) == ["ann X:9000000-9000009 -1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BY_SITE.replace(",1,NA", ",one,NA"), "line 2: bo is 'one'"),
        (BY_SITE + "c,3,1,9,2,2\n", "line 4: 6 fields"),
        (BY_SITE.replace("cy", "bo"), "lists the sample bo twice"),
        (BY_SITE.replace(",1,NA", ",-1,NA"), "line 2: bo has -1"),
        ("x,a,b\nann,2,3\nbo,1,2\n", "unclear whether its rows"),
        ("site,ann,bo,cy\na,0,0,1\n", "may count carriers"),
    ],
)
def test_invalid_matrices_raise(write, text, message):
    with pytest.raises(cnvstat.InputError, match=message):
        cnvstat.read(write("a.csv", text))


def test_matrices_with_other_samples_require_the_same_sites(write):
    first, text = write("a.csv", "site,ann,bo\na,2,1\n"), "site,cy,di\na,2,3\n"
    assert len(cnvstat.read([first, write("b.csv", text)]).calls) == 2
    with pytest.raises(cnvstat.InputError, match="different sites"):
        cnvstat.read([first, write("b.csv", text.replace("a,", "b,"))])


def test_random_matrix_equals_its_transpose_and_its_cells(write):
    values = np.random.default_rng(1).choice([0, 1, 2, 2, 2, 2, 2.5, 7, np.nan], (40, 50))
    sites, samples = [f"1:{k + 1}0-{k + 1}5" for k in range(40)], [f"s{k:02}" for k in range(50)]
    for array, rows, columns in (values, sites, samples), (values.T, samples, sites):
        frame = pl.DataFrame(array, columns, orient="row").insert_column(0, pl.Series("id", rows))
        cohort = cnvstat.read(write("a.csv", frame.write_csv()))
        restored = np.full(values.shape, 2.0)
        for table in cohort.calls, cohort.no_calls.with_columns(copies=np.nan):
            restored[table["start"] // 10 - 1, table["person"]] = table["copies"]
        np.testing.assert_array_equal(restored, values)


@pytest.mark.slow
def test_matrix_with_500000_long_ids(write):
    header = "\t".join(f"UKB_{k:07}_{k:07}_batch_b001_plate_0001" for k in range(500_000))
    text = f"site\t{header}\n1:1-9\t1" + "\t2" * 499_999 + "\n"
    cohort = cnvstat.read(write("a.gz", gzip.compress(text.encode(), 1)))
    assert (len(cohort.samples), len(cohort.calls)) == (500_000, 1)


def test_hapmap_matrix_with_relatives_and_expression(data):
    sheets = [
        "relationships_w_pops_121708.txt",
        "pickrell_counts.tsv.gz",
        "montgomery_counts.tsv.gz",
    ]
    directory = data / "hapmap"
    cohort = cnvstat.read(directory / "hm3_cnv_submission.txt.gz", [directory / s for s in sheets])
    assert (len(cohort.sites), len(cohort.samples)) == (856, 1184)
    assert round(len(cohort.calls) / 1184) == 135
    ids = cohort.samples["sample"].implode()
    assert (
        len(cohort.samples.filter(pl.col("father").is_in(ids), pl.col("mother").is_in(ids))) == 155
    )
    assert select_samples(cohort, "ENSG00000197888").sample_count == 121


@pytest.mark.slow
def test_yeast_resistance_genes_rank_first(data):
    cohort = cnvstat.read(
        data / "yeast/genesMatrix_CopyNumber.tab.gz",
        data / "yeast/phenoMatrix_35Conditions.tab.gz",
        id_pattern="^(?:SACE_)?([A-Z]{3})",
    )
    expected = {"YPDCUSO410MM": "YHR055C", "YPDSODIUMMETAARSENITE": "YPR199C"}
    table = cnvstat.scan(cohort, trait=list(expected), models="dosage", replicates=0)
    for trait, gene in expected.items():
        assert gene in table.filter(trait=trait).sort("p", nulls_last=True)["name"][0]


def test_sites_without_positions_are_reported_without_one(tmp_path):
    rng, samples = np.random.default_rng(1), [f"S{index}" for index in range(200)]
    copies = 2 - rng.binomial(1, 0.2, (200, 6))
    sites = {f"site_{letter}": column for letter, column in zip("abcdef", copies.T, strict=True)}
    pl.DataFrame({"sample": samples} | sites).write_csv(tmp_path / "copies.csv")
    sheet = pl.DataFrame({"sample": samples, "phenotype": rng.normal(size=200) + 2 * copies[:, 0]})
    tables = cnvstat.analyze(cnvstat.read(tmp_path / "copies.csv", sheet), rare_only=False)
    assert tables["scan"].select("chrom", "start", "end").count().row(0) == (0, 0, 0)
    assert tables["signals"]["name"][0] == "site_a"
    cnvstat.write_report(tables, tmp_path)
    assert "At site_a" in (tmp_path / "report.html").read_text()
