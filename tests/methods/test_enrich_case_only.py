"""Case-only enrichment against scipy, statsmodels and the enumeration of every segment."""

from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import cnvstat
from cnvstat.cli.app import main
from cnvstat.genome.genes import Genes
from cnvstat.genome.intervals import STRIDE
from cnvstat.io.annotations.probe_positions import read_probe_positions
from cnvstat.io.annotations.regions import read_regions
from cnvstat.methods.enrich.case_only_data import CaseOnlyData
from cnvstat.methods.enrich.propensity import run_feature_tests
from cnvstat.methods.enrich.segments import RandomSegments
from cnvstat.stats.ranks import compute_rank_sum_p
from tests.methods.studies import make_cohort, make_genes

# Every fifth gene is long.
LOCI = {
    f"G{k:03}": [("1", 10_000 * k + 1, 10_000 * k + (5000 if k % 5 == 0 else 300) + k % 7 * 100)]
    for k in range(600)
}
SETS = {"long": list(LOCI)[::5], "first": list(LOCI)[:100]}


def make_random_calls(seed, count=400):
    rng = np.random.default_rng(seed)
    starts, sizes = rng.integers(1, 5_990_000, count).tolist(), rng.integers(100, 1500, count)
    return [(k, "1", start, start + int(sizes[k]), -1) for k, start in enumerate(starts)]


def run_case_only(calls, status=None, **options):
    cohort = make_cohort(calls, phenotype=status or [1] * len(calls) + [0])
    options = {"genes": make_genes(LOCI), "sets": SETS, "segments": 200} | options
    return cnvstat.enrich(cohort, case_only=True, **options)


def make_case_only_data(calls, loci, exclude=None):
    cohort = make_cohort(calls, phenotype=[1] * len(calls))
    exclude = None if exclude is None else read_regions(exclude)
    return CaseOnlyData.from_cohort(cohort, make_genes(loci), None, "all", None, exclude)


def count_drawn_starts(case_only_data, probes=None, count=6000):
    """Count the draws by the starts of the calls."""
    segments = RandomSegments(case_only_data, probes)
    starts = segments.calls.start + segments.draw_shifts(np.random.default_rng(1), count)
    return Counter(map(tuple, (starts % STRIDE).tolist()))


@pytest.mark.parametrize(("group", "status"), [("cases", {1}), ("controls", {0}), ("all", {0, 1})])
@pytest.mark.parametrize("universe", [list(LOCI), list(LOCI)[50:500]])
def test_fishers_test_and_the_gene_sizes(group, status, universe):
    calls = make_random_calls(1)
    table = run_case_only(calls, [0, 1] * 200, people=group, universe=universe)
    group_calls = [call for call in calls if call[0] % 2 in status]
    _, start, end = zip(*(LOCI[gene][0] for gene in universe), strict=True)
    hit = [
        any(c[2] <= b and a <= c[3] for c in group_calls) for a, b in zip(start, end, strict=True)
    ]
    kb = (np.array(end) - start + 1) / 1000
    for row in table.iter_rows(named=True):
        member = np.isin(universe, SETS[row["set"]])
        fisher = stats.fisher_exact(stats.contingency.crosstab(member, hit).count)
        assert (row["genes"], row["genes_hit"]) == (member.sum(), (member & hit).sum())
        assert row["odds_ratio_confounded"] == pytest.approx(fisher.statistic)
        assert row["p_fisher_confounded"] == pytest.approx(fisher.pvalue)
        assert row["median_kb"] == pytest.approx(np.median(kb[member]))
        assert row["p_size"] == pytest.approx(stats.mannwhitneyu(kb[member], kb[~member]).pvalue)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 6)), max_size=30))
def test_the_rank_sum_test_with_ties(items):
    member, values = map(np.array, zip((True, 0.0), (False, 1.0), *items, strict=True))
    expected = stats.mannwhitneyu(values[member], values[~member], method="asymptotic").pvalue
    assert compute_rank_sum_p(sparse.csr_array(member[None] * 1.0), values) == pytest.approx(
        [expected]
    )


def test_both_corrections_remove_what_size_explains():
    row = run_case_only(make_random_calls(2)).row(0, named=True)
    assert row["p_fisher_confounded"] < 1e-4
    assert row["random_low"] < row["odds_ratio_confounded"] < row["random_high"]
    assert row["p"] == max(row["p_random"], row["p_cnvprop"])
    assert min(row["p_random"], row["p_cnvprop"]) > 0.05


def test_both_corrections_retain_a_true_excess():
    extra = [(400 + k, *LOCI[gene][0], -1) for k, gene in enumerate(SETS["first"][::2])]
    row = run_case_only(make_random_calls(2) + extra).row(1, named=True)
    assert row["p_random"] == 2 / 201
    assert row["p_cnvprop"] < 1e-6


def test_cnvprop_is_a_logistic_fit_and_the_covariate_of_the_set():
    calls = make_random_calls(3)
    table = cnvstat.cnvprop(make_cohort(calls, age=[1] * 400), genes=make_genes(LOCI), people="all")
    hit, design = table["hit"].to_numpy(), sm.add_constant(table["length_mb"].to_numpy())
    # No call is long enough to touch two genes, and the genes have no exons.
    assert (table["density"].max(), table["structure"].count()) == (0, 0)
    np.testing.assert_allclose(table["cnvprop"], sm.Logit(hit, design).fit(disp=0).fittedvalues)
    member = table["gene"].is_in(SETS["first"]).to_numpy()
    slope = sm.Logit(hit, np.column_stack([member, design])).fit(disp=0).params[0]
    assert run_case_only(calls)["odds_ratio_cnvprop"][1] == pytest.approx(np.exp(slope), rel=1e-4)


def test_each_feature_is_tested_given_the_others():
    rng = np.random.default_rng(0)
    features = rng.random((2000, 3))
    hit = (rng.random(2000) < 0.1 + 0.2 * features[:, 0] + 0.05 * features[:, 1]).astype(int)
    table = pl.DataFrame(features, ["length_mb", "density", "structure"])
    tests = run_feature_tests(table.with_columns(gene=0, hit=hit, cnvprop=0))
    design = sm.add_constant(features)
    full = sm.Logit(hit, design).fit(disp=0)
    reduced = [sm.Logit(hit, np.delete(design, k, axis=1)).fit(disp=0).llf for k in (1, 2, 3)]
    np.testing.assert_allclose(tests["beta"], full.params[1:], rtol=1e-3)
    np.testing.assert_allclose(stats.chi2.isf(tests["p"], 1), 2 * (full.llf - reduced), rtol=0.02)


@pytest.mark.parametrize(
    "text",
    [
        "A\tt1\tchr1\t+\t100\t900\t250\t700\t3\t100,200,600,\t150,300,900,\n"
        "B\tt2\tchr1\t+\t1000\t1100\t1100\t1100\t1\t1000,\t1100,\n",
        "".join(
            f'chr1\t.\t{feature}\t{start}\t{end}\t.\t+\t.\tgene_id "{gene}"; transcript_id "t";\n'
            for gene, feature, start, end in map(
                str.split,
                [
                    *("A exon 101 150", "A exon 201 300", "A exon 601 900"),
                    *("A CDS 251 300", "A CDS 601 700", "B exon 1001 1100"),
                ],
            )
        ),
    ],
    ids=["refFlat", "GTF"],
)
def test_coding_sequence_is_read(text, tmp_path):
    (tmp_path / "genes.txt").write_text(text)
    genes = cnvstat.read_genes(tmp_path / "genes.txt")
    assert genes.exons["start"].to_list() == [101, 201, 601, 1001]
    coding = genes.coding_exons.select("start", "end").rows()
    assert coding == [(251, 300), (601, 700), (1001, 1100)]


@pytest.mark.parametrize("seed", range(5))
def test_the_features_of_genes_against_every_segment(seed):
    rng = np.random.default_rng(seed)
    exons = {}
    for k in range(12):
        cuts = 100 + 40 * k + np.cumsum(rng.integers(1, 22, 2 * rng.integers(1, 4)))
        exons[f"G{k:02}"] = cuts.reshape(-1, 2).tolist()
    loci = {gene: (parts[0][0], parts[-1][1]) for gene, parts in exons.items()}
    sizes = [1, 4, 4, 15, 60]
    calls = [(k, "1", 110 + 5 * k, 109 + 5 * k + size, -1) for k, size in enumerate(sizes)]

    def make_table(pairs):
        rows = [(gene, "1", *ends) for gene, ends in pairs]
        return pl.DataFrame(rows, ["gene", "chrom", "start", "end"], orient="row")

    # Every second gene is coding, from the end of its first exon to the start of its last.
    coding = {
        gene: [[parts[0][1]] * 2, *parts[1:-1], [parts[-1][0]] * 2]
        for gene, parts in list(exons.items())[::2]
    }
    tables = [
        make_table((g, e) for g in parts for e in parts[g]).with_columns(is_coding=parts is coding)
        for parts in (exons, coding)
    ]
    genes = Genes.from_frames(make_table(loci.items()), pl.concat(tables))
    actual = cnvstat.cnvprop(make_cohort(calls, age=[1] * 5), genes=genes, people="all")

    def count_overlaps(segment, intervals):
        return sum(segment[0] <= end and start <= segment[1] for start, end in intervals)

    for row in actual.iter_rows(named=True):
        first, last = loci[row["gene"]]
        segments = [
            (position, position + s - 1)
            for s in sizes
            for position in range(first - s + 1, last + 1)
        ]
        others = np.mean([count_overlaps(segment, loci.values()) - 1 for segment in segments])
        intronic = np.mean(
            [not count_overlaps(segment, (exons | coding)[row["gene"]]) for segment in segments]
        )
        features = row["length_mb"], row["density"], row["structure"]
        assert features == pytest.approx(((last - first + 1) / 1e6, others, intronic))


def test_segment_positions_are_uniform():
    ends = {"A": [("1", 1, 2)], "B": [("1", 29, 30)]}
    calls = [(0, "1", 1, 6, -1), (1, "1", 20, 22, -1)]
    drawn = count_drawn_starts(make_case_only_data(calls, ends, "chr1:12-16"), count=20_000)
    allowed = set(range(1, 31)) - set(range(12, 17))
    free = [
        (a, b)
        for a, b in product(range(1, 31), repeat=2)
        if len(allowed & {*range(a, a + 6), *range(b, b + 3)}) == 9
    ]
    assert set(drawn) == set(free)
    # The longer segment is positioned first, and the shorter one in the remaining bases.
    options = Counter(a for a, _ in free)
    expected = [20_000 / len(options) / options[a] for a, _ in free]
    assert stats.chisquare([drawn[pair] for pair in free], expected).pvalue > 0.001


def test_many_segments_never_overlap_but_overlapping_calls_move_together():
    segments = RandomSegments(make_case_only_data(make_random_calls(4, 2000), LOCI), None)
    calls = segments.calls

    def build_overlap_matrix(shift):
        start, end = calls.start + shift, calls.end + shift
        return (start[:, None] <= end) & (start <= end[:, None])

    assert build_overlap_matrix(0).sum() > len(calls)
    for shift in segments.draw_shifts(np.random.default_rng(1), 5):
        assert shift.all()
        assert np.array_equal(build_overlap_matrix(shift), build_overlap_matrix(0))


@pytest.mark.parametrize(
    ("header", "row"),
    [("", "1\trs{0}\t0\t{0}\n"), ("Name\tChr\tPosition\tPFB\n", "rs{0}\tchr1\t{0}\t0.5\n")],
)
def test_segments_match_the_calls_probes(header, row, tmp_path):
    probes = [*range(1, 100, 2), *range(100, 160), *range(160, 301, 5)]
    (tmp_path / "probes").write_text(header + "".join(map(row.format, probes)))
    case_only_data = make_case_only_data(
        [(0, "1", 11, 50, -1)], {"A": [("1", 1, 20)], "B": [("1", 290, 300)]}
    )
    drawn = count_drawn_starts(
        case_only_data, read_probe_positions(tmp_path / "probes", case_only_data.chromosomes)
    )
    matching = [
        position
        for position in range(1, 262)
        if 18 <= sum(position <= p < position + 40 for p in probes) <= 22
    ]
    assert sorted(start for (start,) in drawn) == matching


def test_a_set_that_cannot_be_compared_has_a_note():
    table = run_case_only(make_random_calls(1), sets={"none": ["Z"], "all": list(LOCI), **SETS})
    assert table["p"].is_null().to_list() == [True, True, False, False]
    assert "none of the set's genes" in table["note"][0]
    assert "whole universe" in table["note"][1]


def test_the_command_labels_the_test_and_writes_cnvprop(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    calls = [f"F I{k} 1 {start} {end} 1 0 0" for k, _, start, end, _ in make_random_calls(1)]
    Path("c.cnv").write_text("\n".join(["FID IID CHR BP1 BP2 TYPE SCORE SITES", *calls]))
    Path("genes").write_text("".join("{} {} {} {}\n".format(*LOCI[g][0], g) for g in LOCI))
    Path("long").write_text("\n".join(SETS["long"]))
    line = "enrich c.cnv --genes genes --sets long --case-only --exclude chr1:1-1000000"
    assert main(line.split()) == 0
    assert "confounded" in capsys.readouterr().err
    genes = pl.read_csv("results/cnvprop.tsv", separator="\t")
    assert genes["hit"][:100].sum() == 0
    assert (
        genes["hit"].sum() == pl.read_csv("results/enrich.tsv", separator="\t")["universe_hit"][0]
    )
