"""A cohort that is stored in groups gives the results of one that has a row for each call."""

from itertools import product

import numpy as np
import pgenlib
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import cnvstat
from cnvstat.data.genotype_columns import GenotypeColumns
from cnvstat.data.sample_sets import SampleSets

SAMPLE_COUNT, SITE_COUNT = 700, 90


def write_fileset(directory):
    """Write overlapping and repeated sites of all frequencies, with no-calls, on X and Y too."""
    rng = np.random.default_rng(1)
    sites = pl.DataFrame(
        {
            "#CHROM": rng.choice(["1", "2", "X", "Y"], SITE_COUNT, p=[0.4, 0.3, 0.2, 0.1]),
            "POS": 5_000_000 + 4000 * rng.integers(40, size=SITE_COUNT),
            "ID": [f"site{index}" for index in range(SITE_COUNT)],
            "REF": "N",
            "ALT": rng.choice(["<DEL>", "<DUP>"], SITE_COUNT),
            "INFO": rng.choice(["SVLEN=3000", "SVLEN=9000"], SITE_COUNT),
        }
    )
    frequencies = rng.choice([0.001, 0.004, 0.05, 0.5], (SITE_COUNT, 1), p=[0.3, 0.4, 0.2, 0.1])
    frequencies[0] = 0.3
    genotypes = rng.binomial(2, frequencies, (SITE_COUNT, SAMPLE_COUNT)).astype(np.int8)
    height = 0.6 * genotypes[0] + rng.normal(size=SAMPLE_COUNT)
    missing_rates = rng.choice([0, 0.02, 0.3], (SITE_COUNT, 1), p=[0.6, 0.35, 0.05])
    missing_rates[0] = 0.02
    genotypes[rng.random(genotypes.shape) < missing_rates] = -9
    sites.write_csv(directory / "a.pvar", separator="\t")
    with pgenlib.PgenWriter(bytes(directory / "a.pgen"), SAMPLE_COUNT, SITE_COUNT, False) as writer:
        writer.append_biallelic_batch(genotypes)
    names = [f"s{index}" for index in range(SAMPLE_COUNT)]
    pl.DataFrame({"#IID": names}).write_csv(directory / "a.psam")
    cells = np.array(["0/0", "0/1", "1/1", *["./."] * 9])[genotypes]
    records = sites.with_columns(QUAL=pl.lit("."), FILTER=pl.lit("."), FORMAT=pl.lit("GT"))
    records = records.select(*sites.columns[:5], "QUAL", "FILTER", "INFO", "FORMAT")
    text = records.hstack(pl.DataFrame(cells, names, orient="row")).write_csv(separator="\t")
    (directory / "a.vcf").write_text("##fileformat=VCFv4.2\n" + text)
    sheet = {
        "sample": names,
        "sex": rng.choice(["M", "F", "NA"], SAMPLE_COUNT, p=[0.49, 0.49, 0.02]),
        "batch": rng.choice(["a", "b"], SAMPLE_COUNT),
        "height": np.where(rng.random(SAMPLE_COUNT) < 0.1, np.nan, height),
        "disease": (height > 1).astype(int),
    }
    pl.DataFrame(sheet, nan_to_null=True)[5:].write_csv(directory / "samples.csv")


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    write_fileset(path := tmp_path_factory.mktemp("groups"))
    return path


def read_grouped(path, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cnvstat.io.calls.groups.MIN_GROUPED_CALLS", 0)
        cohort = cnvstat.read(path, *arguments)
    assert len(cohort.call_rows) < cohort.call_count / 5
    return cohort


@pytest.fixture(scope="module")
def cohorts(directory):
    """The cohort with a row for each call, and the same in groups."""
    paths = directory / "a.pgen", directory / "samples.csv"
    return cnvstat.read(*paths), read_grouped(*paths)


@pytest.fixture(scope="module")
def genes():
    starts = np.tile(5_000_000 + 15_000 * np.arange(10), 3)
    table = {"chrom": np.repeat(["1", "2", "X"], 10), "start": starts, "end": starts + 12_000}
    return pl.DataFrame(table).with_columns(gene=pl.format("G{}", pl.int_range(30)))


def assert_cohorts_equal(expected, cohort):
    for name in "samples", "calls", "no_calls", "sites", "neutral_segments":
        assert_frame_equal(getattr(cohort, name), getattr(expected, name))
    assert_frame_equal(cnvstat.qc_table(cohort, "disease"), cnvstat.qc_table(expected, "disease"))
    assert repr(cohort) == repr(expected)


def run_without_expansion(function, cohort, monkeypatch, **options):
    """Run a test in many blocks, and fail if it lists the common calls."""
    monkeypatch.setattr("cnvstat.data.genotype_columns.MAX_CACHED_ENTRIES", 0)
    monkeypatch.setattr("cnvstat.data.genotype_columns.BLOCK_ENTRY_COUNT", 5000)
    monkeypatch.setattr("cnvstat.data.cohort.MAX_LISTED_CALLS", cohort.call_count // 2)
    return function(cohort.filter(), **options)


def test_groups_have_the_calls_and_notes_of_rows(directory, caplog):
    paths = directory / "a.pgen", directory / "samples.csv"
    caplog.set_level("INFO")
    expected = cnvstat.read(*paths)
    assert expected.sample_sets is None
    notes = caplog.messages
    caplog.clear()
    assert_cohorts_equal(expected, read_grouped(*paths))
    assert caplog.messages == notes
    assert any("overlap another" in note for note in notes)


@pytest.mark.parametrize(
    ("step", "options"),
    [
        ("filter", {"max_freq": 0.02, "type": "del"}),
        ("filter", {"min_carriers": 9, "min_kb": 4, "exclude": "1:5000000-5050000"}),
        ("qc", {"drop_duplicates": True, "outliers": "strict"}),
        ("qc", {"merge_overlaps": True}),
        ("qc", {"single_events": True}),
    ],
)
def test_filters_and_qc(cohorts, step, options):
    expected, cohort = (getattr(each, step)(**options) for each in cohorts)
    assert expected.call_count < cohorts[0].call_count
    assert_cohorts_equal(expected, cohort)


@pytest.mark.parametrize(
    "options",
    [
        {"trait": "height"},
        {"trait": "disease", "by": "gene"},
        {"trait": "height", "by": "cluster", "models": "recessive,rare_any,dosage"},
        {"trait": "disease", "regions": "2:5000000-5100000", "min_locus_overlap": 0.1},
    ],
)
def test_scan(cohorts, genes, monkeypatch, options):
    options = options | {"replicates": 99, "genes": genes if "by" in options else None}
    expected = cnvstat.scan(cohorts[0], **options)
    assert expected["p"].count()
    assert_frame_equal(
        run_without_expansion(cnvstat.scan, cohorts[1], monkeypatch, **options), expected
    )


def test_analyze(cohorts, genes, monkeypatch):
    options = {"trait": "height", "genes": genes, "replicates": 99}
    expected = cnvstat.analyze(cohorts[0], **options)
    assert len(expected["signals"])
    tables = run_without_expansion(cnvstat.analyze, cohorts[1], monkeypatch, **options)
    for name, table in expected.items():
        assert_frame_equal(tables[name], table)


@pytest.mark.parametrize("name", ["burden", "ccret", "enrich", "omnibus"])
def test_set_tests(cohorts, genes, monkeypatch, name):
    function, options = getattr(cnvstat, name), {"trait": "height", "genes": genes}
    if name != "burden":
        options["sets"] = {f"set{k}": genes["gene"][k::4].to_list() for k in range(4)}
    expected = function(cohorts[0], **options)
    assert expected["p"].count()
    assert_frame_equal(
        run_without_expansion(function, cohorts[1], monkeypatch, **options), expected
    )


@pytest.mark.parametrize("function", [cnvstat.ckat, cnvstat.concur])
@pytest.mark.parametrize("by", ["region", "gene"])
def test_kernel_tests(cohorts, genes, function, by):
    options = {"trait": "height", "by": by, "genes": genes[:5] if by == "gene" else None}
    expected, table = (function(cohort.filter(max_freq=0.2), **options) for cohort in cohorts)
    assert_frame_equal(table, expected)


def test_vcf_in_groups(directory, cohorts, monkeypatch):
    monkeypatch.setattr("cnvstat.io.calls.vcf_text._BATCH_BYTES", 1)
    assert_cohorts_equal(cohorts[0], read_grouped(directory / "a.vcf", directory / "samples.csv"))


@pytest.mark.parametrize("to", ["table", "bed", "parquet"])
def test_convert(cohorts, tmp_path, monkeypatch, to):
    monkeypatch.setattr("cnvstat.data.cohort._PART_ROW_COUNT", 1000)
    for index, cohort in enumerate(cohorts):
        cnvstat.convert(cohort, tmp_path / str(index), to=to)
    for path in (tmp_path / "0").iterdir():
        read_file = pl.read_parquet if path.suffix == ".parquet" else pl.read_lines
        assert_frame_equal(read_file(tmp_path / "1" / path.name), read_file(path))


def test_parquet_in_groups(cohorts, tmp_path, monkeypatch):
    monkeypatch.setattr("cnvstat.io.calls.parquet._SLICE_ROW_COUNT", 2500)
    cnvstat.convert(cohorts[1], tmp_path, to="parquet")
    calls = pl.read_parquet(path := tmp_path / "calls.parquet")
    pl.concat([calls[:3], calls]).write_parquet(path)
    paths = [path, tmp_path / "no_calls.tsv", tmp_path / "sites.tsv"], tmp_path / "samples.tsv"
    expected = cnvstat.read(*paths)
    assert expected.call_count == cohorts[0].call_count + 3
    assert_cohorts_equal(expected, read_grouped(*paths))


def test_step_that_needs_each_call_states_its_limit(cohorts, monkeypatch):
    with pytest.raises(cnvstat.InputError, match=r"limit is .*max_freq"):
        run_without_expansion(cnvstat.Cohort.qc, cohorts[1], monkeypatch, merge_overlaps=True)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from([1, 64, 65, 3000]), st.booleans())
def test_columns_equal_dense_reduction(seed, sample_count, is_summed):
    rng = np.random.default_rng(seed)
    masks = rng.random((8, sample_count)) < rng.choice([0.0005, 0.02, 0.6], (8, 1))
    order = rng.permutation(sample_count)
    sets = SampleSets.from_lists(sample_count, masks.sum(axis=1), np.nonzero(masks[:, order])[1])
    sets = sets.map_samples(order, sample_count)
    members = np.append(~np.arange(8), rng.integers(sample_count, size=8))
    masks = np.vstack([masks, members[8:, None] == np.arange(sample_count)])
    values, indices = rng.integers(-2, 3, 16), rng.integers(5, size=16)
    terms = masks[:, :, None] * values[:, None, None] * (indices[:, None, None] == np.arange(5))
    expected = terms.sum(0) if is_summed else terms.max(0, initial=0) + terms.min(0, initial=0)
    columns = GenotypeColumns.from_terms(sets, members, indices, values, 5, is_summed=is_summed)
    matrix = columns.build_matrix()
    assert matrix.has_canonical_format
    assert matrix.nnz == np.count_nonzero(expected)
    np.testing.assert_array_equal(matrix.toarray(), expected)


def test_known_loci_are_equal_in_groups(cohorts):
    windows = product("12X", range(5_000_000, 5_160_000, 16_000), (6000, 16_000))
    regions = " ".join(f"{chrom}:{start}-{start + length}" for chrom, start, length in windows)
    expected, actual = (cnvstat.loci(c, regions=regions, trait="height") for c in cohorts)
    assert expected["carriers"].sum() > 100
    assert_frame_equal(actual, expected)
    assert_cohorts_equal(*(c.filter(exclude=regions, min_locus_overlap=0.5) for c in cohorts))
