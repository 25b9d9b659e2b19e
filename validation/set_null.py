"""The competitive null of the gene-set tests: false positives under hard nulls, and power.

python -m validation.set_null [--scenarios autism recurrent biobank hard power]
"""

from functools import partial

import numpy as np
import polars as pl

import cnvstat
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import LocusSpec
from cnvstat.report.findings import split_sets_by_locus
from cnvstat.simulation.traits import compute_case_probabilities
from validation.reporting import print_table
from validation.script import get_data_directory, make_parser, run_script

NULLS = "competitive", "paper"
# The typical 22q11.2 deletion, in hg18.
DELETION = {"chrom": "22", "start": 17_250_000, "end": 19_800_000}


def draw_sets(rng, names, count, smallest, largest, prefix="random"):
    """Draw `count` sets from the series `names`, with sizes that are uniform on a log scale."""
    sizes = np.geomspace(smallest, largest, count).round().astype(int)
    return {
        f"{prefix} {index}": names.gather(rng.choice(len(names), size, replace=False)).to_list()
        for index, size in enumerate(sizes)
    }


def draw_case_status(rng, name, log_odds, case_fraction=0.25):
    probabilities = compute_case_probabilities(log_odds, case_fraction)
    return pl.Series(name, 1 * (rng.random(log_odds.size) < probabilities))


def simulate_null_study(sample_count, seed=1):
    """Return a cohort of rare calls without effects, its genes, and their genotypes."""
    study = cnvstat.simulate(people=sample_count, effect=0, seed=seed)
    cohort = study.cohort.filter(max_freq=0.01)
    return cohort, study.genes, LocusGenotypes.from_spec(cohort, LocusSpec("gene", study.genes))


def read_autism_study():
    directory = get_data_directory() / "autism"
    cohort = cnvstat.read(directory / "agp.cnv").filter(max_freq=0.01)
    return cohort, cnvstat.read_genes(directory / "glist-hg18"), directory


def add_recurrent_deletion(rng, cohort, deletion=DELETION, carrier_count=25):
    """Shuffle the status, and give `carrier_count` cases one deletion."""
    status = cohort.samples["phenotype"].shuffle(int(rng.integers(2**31)))
    samples = cohort.samples.select("sample", status)
    cases = samples.filter(pl.col("phenotype").cast(str).is_in(["2", "case"]))["sample"]
    carriers = cases.gather(rng.choice(len(cases), carrier_count, replace=False))
    calls = cohort.calls.select(
        *("chrom", "start", "end"),
        sample=cohort.samples["sample"].gather(cohort.sample_indices),
        type=np.where(cohort.change < 0, "del", "dup"),
    ).cast({"chrom": str})
    added = carriers.to_frame().with_columns(
        **{name: pl.lit(value) for name, value in deletion.items()}, type=pl.lit("del")
    )
    return cnvstat.read(pl.concat([calls, added], how="diagonal_relaxed"), samples=samples)


def format_percentage(mask):
    return f"{100 * mask.fill_null(False).mean():.1f}"


def run_autism(smoke):
    """Cases' calls hit more genes of every kind, so no random set is a pathway."""
    cohort, genes, directory = read_autism_study()
    sets = draw_sets(
        np.random.default_rng(1), genes.names, *(4, 20, 100) if smoke else (500, 20, 2000)
    )
    options, rows = {"genes": genes, "covariates": "sex"}, []
    tests = {cnvstat.enrich: {}, cnvstat.ccret: {"feature": "genes"}, cnvstat.omnibus: {}}
    for test, extra in list(tests.items())[: 1 if smoke else None]:
        for null in NULLS if test is cnvstat.enrich else NULLS[:1]:
            random = test(cohort, sets=sets, set_null=null, **options, **extra)
            brain = test(cohort, sets=directory / "brain.gmt", set_null=null, **options, **extra)
            p = dict(brain.select("set", "p").rows())
            rows.append(
                {
                    "test": test.__name__,
                    "null": null,
                    "random sets, % with p < 0.05": format_percentage(random["p"] < 0.05),
                    "% with q ≤ 0.05": format_percentage(random["q"] <= 0.05),
                    "FMRP targets": f"{p['FMR1_Targets_Darnell']:.2g}",
                    "immune genes": f"{p['PhMm_Aggr_HematoImmune_all']:.2g}",
                }
            )
    print_table(rows)


def run_recurrent(smoke):
    """One deletion is associated with the trait, and no pathway is."""
    (cohort, genes, directory), rows = read_autism_study(), []
    cohort = add_recurrent_deletion(np.random.default_rng(1), cohort)
    sets = directory / ("brain.gmt" if smoke else "go.gmt.gz")
    for null in NULLS:
        # Under the papers' null, CCRET samples for seconds on every set at the deletion.
        test = cnvstat.enrich if smoke or null == "paper" else cnvstat.omnibus
        table = test(cohort, genes=genes, sets=sets, set_null=null)
        significant = table.filter(pl.col("q") <= 0.05)
        pathways, loci = split_sets_by_locus(significant)
        rows.append(
            {
                "test": test.__name__,
                "null": null,
                "sets": table["p"].count(),
                "q ≤ 0.05": len(significant),
                "reported as pathways": len(pathways),
                "reported loci": ", ".join(
                    "{}:{}-{}".format(*row) for row in loci.select("chrom", "start", "end").rows()
                ),
            }
        )
    print_table(rows)


def run_biobank(smoke):
    """Two loci and two sets are causal, and 2,000 random sets overlap them by chance."""
    study = cnvstat.simulate(people=1000 if smoke else 100_000)
    sets = draw_sets(np.random.default_rng(1), study.genes.names, 4 if smoke else 2000, 15, 1000)
    causal = {name: study.sets[name] for name in ("risk_set", "mirror_set")}
    cohort = study.cohort.filter(max_freq=0.02)
    table = cnvstat.omnibus(cohort, genes=study.genes, sets=causal | sets, covariates="sex,batch")
    others = table.slice(len(causal))
    row = {
        "ranks of the causal sets": table["p"].rank("min").head(len(causal)).to_list(),
        "other sets, % with p < 0.05": format_percentage(others["p"] < 0.05),
        "other sets with q ≤ 0.05": (others["q"] <= 0.05).sum(),
    }
    print_table([row])


def draw_hard_sets(rng, genes, count):
    """Return sets of random genes, of the longest tenth, and of runs of adjacent genes."""
    lengths = genes.table.sort("gene").select(pl.col("end") - pl.col("start")).to_series()
    sets = draw_sets(rng, genes.names, count, 20, 500)
    sets |= draw_sets(
        rng, genes.names.filter(lengths > lengths.quantile(0.9)), count, 20, 500, "long"
    )
    for index, run_count in enumerate(np.geomspace(1, 20, count).round().astype(int)):
        # Simulated genes are named in order of position.
        runs = rng.integers(len(genes) - 25, size=(run_count, 1)) + np.arange(25)
        sets[f"clustered {index}"] = genes.names.gather(np.unique(runs)).to_list()
    return sets


def compute_hard_log_odds(rng, cohort, genotypes):
    """Return the log odds of traits that CNVs affect without regard to any set."""
    hits, kb = genotypes.get_matrix("any"), cohort.intervals.length / 1000
    deleted_kb = np.bincount(cohort.sample_indices, kb * (cohort.change < 0), hits.shape[0])
    return {
        "every gene": 0.1 * hits.sum(axis=1),
        "3% of genes": hits @ (rng.random(hits.shape[1]) < 0.03),
        "deleted length": deleted_kb / 1000,
    }


def run_hard(smoke):
    rng, rows = np.random.default_rng(1), []
    cohort, genes, genotypes = simulate_null_study(1000 if smoke else 20_000)
    for cause in ("every gene", "3% of genes", "deleted length")[: 1 if smoke else None]:
        tables = []
        for _ in range(1 if smoke else 5):
            status = draw_case_status(
                rng, "t", compute_hard_log_odds(rng, cohort, genotypes)[cause]
            )
            options = {"genes": genes, "sets": draw_hard_sets(rng, genes, 2 if smoke else 40)}
            tables.append(cnvstat.omnibus(cohort.with_columns([status]), trait="t", **options))
        table = pl.concat(tables)
        for kind in "random", "long", "clustered":
            subset = table.filter(pl.col("set").str.starts_with(kind))
            rates = {
                f"% with {c} < 0.05": format_percentage(subset[c] < 0.05)
                for c in ("p_enrich", "p_ccret", "p")
            }
            rows.append({"risk from": cause, "sets": kind, **rates})
    print_table(rows)


def run_power(smoke):
    """One set is causal and nothing else is, which is where the papers' null is valid."""
    rng, rows = np.random.default_rng(1), []
    cohort, genes, genotypes = simulate_null_study(1000 if smoke else 4000)
    losses, gains = genotypes.get_matrix("del"), genotypes.get_matrix("dup")
    scenarios = {
        "500 genes, odds ratio 1.5": (500, lambda size: np.full((2, size), np.log(1.5))),
        "50 genes, odds ratio 3": (50, lambda size: np.full((2, size), np.log(3))),
        "500 genes, each 3 or 1/3": (500, lambda size: rng.choice([-1, 1], (2, size)) * np.log(3)),
    }
    for name, (size, draw_effects) in scenarios.items():
        p = {null: [] for null in NULLS}
        test = partial(cnvstat.ccret, feature="genes") if "each" in name else cnvstat.enrich
        for _ in range(1 if smoke else 20 if "each" in name else 40):
            members, effects = rng.choice(len(genes), size, replace=False), draw_effects(size)
            log_odds = losses[:, members] @ effects[0] + gains[:, members] @ effects[1]
            data = cohort.with_columns([draw_case_status(rng, "t", log_odds, 0.5)])
            options = {
                "trait": "t",
                "genes": genes,
                "sets": {"set": genes.names.gather(members).to_list()},
            }
            for null in NULLS:
                p[null].append(test(data, set_null=null, **options)["p"][0])
        rows.append(
            {"effects": name}
            | {
                f"{null}, % with p < 0.05": format_percentage(pl.Series(p[null]) < 0.05)
                for null in NULLS
            }
        )
    print_table(rows)


SCENARIOS = {
    "biobank": run_biobank,
    "hard": run_hard,
    "power": run_power,
    "autism": run_autism,
    "recurrent": run_recurrent,
}


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    options = parser.parse_args(arguments)
    for name in options.scenarios:
        SCENARIOS[name](options.smoke)


if __name__ == "__main__":
    run_script(main)
