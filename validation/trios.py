"""The level and power of the trio tests, and the accuracy of the de novo calls.

python -m validation.trios
"""

from dataclasses import replace

import polars as pl

import cnvstat
from validation.reporting import print_table
from validation.script import make_parser, run_script
from validation.trio_studies import TrioDesign, build_genes, simulate_trios

PERFECT = TrioDesign(family_count=1000)
MISSED = replace(PERFECT, miss_rate=0.2)
NOISY = replace(MISSED, false_call_rate=0.5, has_siblings=True)
DESIGNS = {
    "no errors": PERFECT,
    "a fifth of small calls missed": MISSED,
    "also false calls; siblings": NOISY,
    "also common sites": replace(NOISY, common_site_count=20),
    "also types without copies": replace(NOISY, common_site_count=20, has_copies=False),
    "2 sites of risk 5; de novo 6%": replace(
        NOISY, risk_site_count=2, relative_risk=5, de_novo_rates=(0.06, 0.02)
    ),
    "all sites of risk 1.3": replace(NOISY, risk_site_count=100, relative_risk=1.3),
}


def evaluate_design(design, study_count):
    genes, tables, calls = build_genes(design), [], []
    sets = {f"set{k}": [f"g{10 * k + j}" for j in range(10)] for k in range(1, 10)}
    for seed in range(study_count):
        cohort, truth = simulate_trios(design, seed)
        results = cnvstat.trios(cohort, genes=genes, sets=sets)
        tables.append(results["trios"].with_columns(seed=seed))
        keys = truth.columns
        calls.append(results["de_novo"].join(truth.with_columns(is_true=True), keys, how="left"))
    tests, calls = pl.concat(tables), pl.concat(calls)
    is_risk = pl.col("name").is_in([f"g{k}" for k in range(design.risk_site_count)])
    is_risk_locus = (pl.col("start") == 1) & (pl.col("chrom").cast(int) <= design.risk_site_count)
    transmission = tests.filter(test="transmission")
    subsets = {
        "loci": transmission.filter(
            ~is_risk_locus, pl.col("transmitted") + pl.col("untransmitted") >= 5, unit="locus"
        ),
        "sets": transmission.filter(unit="set"),
        "genome": transmission.filter(unit="genome"),
        "de novo rate": tests.filter(test="de_novo_rate", model="any"),
    }
    rates = {name: (table["p"] <= 0.05).mean() for name, table in subsets.items()}
    findings = tests.filter(pl.col("p_fwer") <= 0.05)
    rates["any finding"] = findings["seed"].n_unique() / study_count
    found = findings.filter(is_risk_locus | is_risk).unique(["seed", "chrom", "start"])
    rates["risk sites found"] = len(found) / study_count / (design.risk_site_count or float("nan"))
    rates["de novo precision"] = calls.filter(inheritance="de_novo")["is_true"].is_not_null().mean()
    rates["de novo recall"] = (calls.filter("is_true")["inheritance"] == "de_novo").mean()
    return {k: "" if v is None or v != v else f"{v:.1%}" for k, v in rates.items()}


def main(arguments=None):
    smoke = make_parser(__doc__).parse_args(arguments).smoke
    designs = {"smoke": replace(NOISY, family_count=100)} if smoke else DESIGNS
    print_table(
        {"design": name, **evaluate_design(design, 1 if smoke else 20)}
        for name, design in designs.items()
    )


if __name__ == "__main__":
    run_script(main)
