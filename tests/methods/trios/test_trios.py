"""The trio analysis, on constructed families, simulations and public data."""

from dataclasses import replace
from math import comb

import polars as pl
import pytest

import cnvstat
from tests.commands import read_tsv, run_cli
from validation.trio_studies import TrioDesign, build_genes, simulate_trios

SHEET = pl.DataFrame(
    [
        ("dad", None, None, "M", 0),
        ("mum", None, None, "F", 0),
        ("son", "dad", "mum", "M", 1),
        ("daughter", "dad", "mum", "F", 1),
        ("half", "absent", "mum", "F", 1),
    ],
    ["sample", "father", "mother", "sex", "phenotype"],
    orient="row",
)


def make_cohort(*calls):
    """Each call is (sample, chrom), or (sample, chrom, start, end) in units of 100 kb."""
    rows = [(*call, 100, 110)[:4] for call in calls]
    table = pl.DataFrame(rows, ["sample", "chrom", "start", "end"], orient="row")
    table = table.with_columns(pl.col("start", "end") * 100_000, type=pl.lit("del"))
    return cnvstat.read(table, SHEET)


def get_inheritance(results):
    return {row[:2]: row[2] for row in results["de_novo"]["sample", "chrom", "inheritance"].rows()}


def count_transmissions(results, unit="locus"):
    tests = results["trios"].filter(test="transmission", unit=unit, model="del")
    return tests["transmitted", "untransmitted"].rows()


def write_overtransmission(directory, transmitted_count, trio_count=40):
    calls, sheet = ["sample chrom start end type"], []
    for k in range(trio_count):
        sheet += [f"F{k} dad{k} 0 0 1 1", f"F{k} mum{k} 0 0 2 1", f"F{k} kid{k} dad{k} mum{k} 1 2"]
        carriers = [f"dad{k}", f"kid{k}"][: 1 + (k < transmitted_count)] * (k < 30)
        calls += [f"{sample} 16 29500000 30100000 del" for sample in carriers]
    (directory / "calls.txt").write_text("\n".join(calls))
    (directory / "trios.fam").write_text("\n".join(sheet))
    return directory / "calls.txt", "--samples", directory / "trios.fam", "--out", directory / "out"


def test_calls_are_classified_by_origin():
    cohort = make_cohort(
        *[("dad", "1"), ("son", "1"), ("dad", "2"), ("mum", "2"), ("son", "2"), ("son", "3")],
        *[("mum", "4", 100, 103), ("mum", "4", 106, 110), ("son", "4"), ("half", "4")],
        *[("dad", "5", 100, 102), ("son", "5"), ("half", "6")],
    )
    assert get_inheritance(cnvstat.trios(cohort)) == {
        ("son", "1"): "paternal",
        ("son", "2"): "either",
        ("son", "3"): "de_novo",
        ("son", "4"): "maternal",
        ("son", "5"): "unknown",
        ("half", "4"): "maternal",
        ("half", "6"): "unknown",
    }


def test_fragments_of_one_call_are_one_meiosis():
    cohort = make_cohort(("dad", "4", 100, 103), ("dad", "4", 106, 110), ("son", "4"))
    assert count_transmissions(cnvstat.trios(cohort), "genome") == [(1, 1)]


def test_father_transmits_x_to_daughters_only():
    results = cnvstat.trios(make_cohort(("dad", "X"), ("son", "X"), ("daughter", "X")))
    assert get_inheritance(results) == {("son", "X"): "unknown", ("daughter", "X"): "paternal"}
    assert results["de_novo"].filter(sample="son")["de_novo_probability"].item() > 0
    assert count_transmissions(results) == []
    assert count_transmissions(cnvstat.trios(make_cohort(("mum", "X"), ("son", "X")))) == [(1, 2)]


def test_no_call_is_not_a_normal_genotype():
    cohort = make_cohort(("son", "1"), ("dad", "2"), ("daughter", "2"))
    indices = [cohort.samples["sample"].index_of(name) for name in ("mum", "son")]
    no_calls = cohort.calls["chrom", "start", "end"][:2].with_columns(person=pl.Series(indices))
    results = cnvstat.trios(replace(cohort, no_call_rows=no_calls))
    assert get_inheritance(results)["son", "1"] == "unknown"
    assert count_transmissions(results) == [(1, 0)]


def test_swapped_and_duplicated_samples_are_excluded():
    cohort, _ = simulate_trios(TrioDesign(200, site_count=700, carrier_frequency=0.08), 1)
    first, second, father, child = map(
        cohort.samples["sample"].index_of, ("s0_0", "s0_1", "s0_2", "s2_2")
    )
    calls = cohort.calls.with_columns(pl.col("person").replace({first: second, second: first}))
    duplicate = calls.filter(person=child).with_columns(person=pl.lit(father, pl.Int64))
    calls = pl.concat([calls.filter(pl.col("person") != father), duplicate])
    table = cnvstat.trios(cohort.replace_calls(calls, "swapped"))["de_novo"]
    flagged = table.select("sample", pl.col("flags").str.extract("(father.*|mother.*)"))
    assert dict(flagged.drop_nulls().rows()) == {
        "s2_0": "father_unrelated",
        "s2_1": "father_unrelated",
        "s2_2": "father_duplicate",
    }
    assert "de_novo" not in table.drop_nulls("flags")["inheritance"]


@pytest.mark.parametrize("has_copies", [True, False])
@pytest.mark.parametrize("miss_rate", [0, 0.2])
def test_level_holds_at_common_sites(has_copies, miss_rate):
    design = TrioDesign(600, common_site_count=200, miss_rate=miss_rate, has_copies=has_copies)
    tests = cnvstat.trios(simulate_trios(design, 1)[0])["trios"]
    assert (tests.filter(pl.col("transmitted") > 20)["p"] <= 0.05).mean() <= 0.07
    assert tests["p_fwer"].min() > 0.05


def test_effects_are_found_despite_caller_errors():
    design = TrioDesign(4000, True, miss_rate=0.2, false_call_rate=0.1, de_novo_rates=(0.06, 0.02))
    # The risk sites must stay under 1% in the ascertained parents.
    design = replace(design, carrier_frequency=0.002, risk_site_count=10, relative_risk=5)
    cohort, truth = simulate_trios(design, 1)
    sets = {"risk": [f"g{k}" for k in range(10)], "null": [f"g{k}" for k in range(10, 30)]}
    results = cnvstat.trios(cohort, genes=build_genes(design), sets=sets)
    findings = results["trios"].filter(pl.col("p_fwer") <= 0.05)
    assert set(findings.filter(unit="set")["name"]) == {"risk"}
    assert set(findings.filter(unit="genome")["test"]) == {"transmission", "de_novo_rate"}
    assert set(findings.filter(unit="locus")["start"]) == {1}
    de_novo = results["de_novo"].filter(inheritance="de_novo")
    assert len(de_novo.join(truth, on=truth.columns)) >= 0.95 * max(len(de_novo), len(truth))


@pytest.mark.parametrize("command", ["trios", "analyze"])
def test_all_children_affected(command, tmp_path):
    run_cli(command, *write_overtransmission(tmp_path, 28))
    row = read_tsv(tmp_path / "out/trios.tsv").row(
        by_predicate=pl.col("unit") == "locus", named=True
    )
    rate = row["expected"] / 30
    assert (row["transmitted"], row["untransmitted"]) == (28, 2)
    # Of 80 parents, 29 others are carriers, and types do not show homozygotes.
    assert rate == pytest.approx(1 / (1 + (1 - 29 / 80) ** 0.5), abs=0.005)
    tail = sum(comb(30, k) * rate**k * (1 - rate) ** (30 - k) for k in range(28, 31))
    assert row["p"] == pytest.approx(tail, rel=1e-3)
    report = (tmp_path / "out/report.html").read_text()
    assert "28 transmitted" in report
    assert "kid1" in (tmp_path / "out/de_novo.tsv").read_text()
    assert "kid1" not in report


@pytest.mark.parametrize("command", ["trios", "analyze"])
def test_small_counts_are_masked(command, tmp_path):
    run_cli(command, *write_overtransmission(tmp_path, 28), "--min-cell-count", 5)
    row = read_tsv(tmp_path / "out/trios.tsv").filter(unit="locus")
    assert row["transmitted", "untransmitted", "expected", "p"].row(0) == (None, None, None, 1e-5)
    assert read_tsv(tmp_path / "out/de_novo.tsv").is_empty()
    assert read_tsv(tmp_path / "out/trio_summary.tsv")["paternal"].item() is None
    assert "28 transmitted" not in (tmp_path / "out/report.html").read_text()


def test_analyze_has_trios_beside_population_tests():
    design = TrioDesign(200, has_siblings=True)
    cohort = simulate_trios(design, 1)[0]
    cohort = cohort.with_columns([pl.Series("other", [0, 1, 1] * 266 + [0, 1])])
    results = cnvstat.analyze(cohort, trait="other", replicates=0)
    assert {"scan", "trios", "de_novo"} <= results.keys()


def test_cohort_without_parents_is_rejected():
    with pytest.raises(cnvstat.InputError, match="No sample has an assayed parent"):
        cnvstat.trios(cnvstat.simulate(people=50).cohort)


@pytest.mark.parametrize("name", ["ex1.rawcnv", "ex2.triocnv"])
def test_penncnv_de_novo_deletion_is_found(name, data, tmp_path):
    sheet = tmp_path / "trio.fam"
    sheet.write_text("1 father 0 0 1 1\n1 mother 0 0 2 1\n1 offspring father mother 1 2\n")
    table = cnvstat.trios(cnvstat.read(data / "trio" / name, sheet))["de_novo"]
    assert table.filter(inheritance="de_novo")["chrom", "start"].rows() == [("3", 3974670)]


def test_hapmap_trios_have_no_finding(data):
    directory = data / "hapmap"
    sheet = directory / "relationships_w_pops_121708.txt"
    results = cnvstat.trios(cnvstat.read(directory / "hm3_cnv_submission.txt.gz", sheet))
    assert results["trio_summary"]["trios"].item() == 155
    assert results["trios"]["p_fwer"].min() > 0.05
