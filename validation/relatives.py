"""False positives and power with relatives, through the public functions.

    python -m validation.relatives [--designs families herd] [--traits N] [--kernel-traits N]

Loci are unlinked, start in 2 to 200 founders and affect no trait. Traits have a heritability of 0.6
on the liability scale. In `patients`, each has one to five samples and one trait value, and a
sample has 80% of its patient's calls. In `repeats`, 60% of the liability is the patient's. A ± is
the standard error between traits.
"""

import numpy as np
import polars as pl
from scipy import sparse, stats

import cnvstat
from cnvstat.simulation.relatives import SimulatedPedigree
from validation.reporting import print_table
from validation.script import make_parser, run_script

DESIGNS = "biobank", "families", "herd", "patients", "repeats"
CASE_FRACTIONS = {"continuous": None, "10%": 0.1, "1%": 0.01}
LEVELS = 0.05, 1e-3, 1e-4
HERITABILITY, LOCUS_SPACING, SET_COUNT = 0.6, 20_000, 100


class RelatedStudy:
    """A sample sheet that shows the relatedness, and `carriers` as samples × loci."""

    def __init__(self, design, sample_count, locus_count, seed=0):
        self.rng = rng = np.random.default_rng(seed)
        self.design, ids = design, pl.Series("sample", [f"S{k:07}" for k in range(sample_count)])
        if design in ("patients", "repeats"):
            self.patients = np.repeat(np.arange(sample_count), rng.integers(1, 6, sample_count))
            self.patients = self.patients[:sample_count]
            founders = np.arange(self.patients[-1] + 1)
            columns = [pl.Series("patient", self.patients)]
        else:
            self.pedigree = SimulatedPedigree.from_design(rng, design, sample_count)
            fathers = self.pedigree.parents[0, :sample_count]
            founders = np.flatnonzero((fathers < 0) | (fathers >= sample_count))
            columns = self.pedigree.build_parent_columns(ids)
        limits = np.log([2, max(min(200, founders.size / 10), 3)])
        loci = np.repeat(
            np.arange(locus_count), np.exp(rng.uniform(*limits, locus_count)).astype(int)
        )
        owners = rng.choice(founders, loci.size)
        if design in ("patients", "repeats"):
            events = sparse.csr_array((np.ones(loci.size), (owners, loci)))
            rows, loci = events[self.patients].nonzero()
            is_called = rng.random(rows.size) < 0.8
            rows, loci = rows[is_called], loci[is_called]
        else:
            alleles, rows = self.pedigree.drop_alleles(rng, owners)
            loci = loci[alleles]
        shape = sample_count, locus_count
        self.carriers = sparse.csc_array((np.ones(rows.size), (rows, loci)), shape).sign()
        self.samples = pl.DataFrame(
            [ids, *columns, pl.Series("age", rng.uniform(40, 70, len(ids)))]
        )
        index = np.arange(locus_count)
        self.loci = pl.DataFrame(
            {
                "chrom": (1 + index % 22).astype(str),
                "start": 1_000_001 + index // 22 * LOCUS_SPACING,
            }
        ).with_columns(end=pl.col("start") + rng.integers(2000, 15_000, locus_count))
        self.types = rng.choice(["del", "dup"], locus_count)

    def build_calls(self):
        rows, loci = self.carriers.nonzero()
        return self.loci[loci].with_columns(
            sample=self.samples["sample"][rows], type=self.types[loci]
        )

    def draw_trait(self, case_fraction):
        noise = self.rng.normal(size=len(self.samples))
        noise += (self.samples["age"].to_numpy() - 55) / 20
        if self.design in ("patients", "repeats"):
            shared = self.rng.normal(size=noise.size)[self.patients]
            noise *= self.design == "repeats"
        else:
            shared = self.pedigree.draw_polygenic_values(self.rng)
        liability = HERITABILITY**0.5 * shared + (1 - HERITABILITY) ** 0.5 * noise
        if case_fraction is None:
            return liability.round(5)
        return (liability > np.quantile(liability, 1 - case_fraction)).astype(np.int8)

    def build_annotations(self):
        """Return one gene per locus, and sets of 3 to 100 of them."""
        names = np.array([f"G{k}" for k in range(len(self.loci))])
        sizes = np.geomspace(3, min(100, names.size // 4), SET_COUNT).astype(int)
        sets = {f"set{k}": list(self.rng.choice(names, n, False)) for k, n in enumerate(sizes)}
        return {"genes": self.loci.with_columns(gene=names), "sets": sets}


def format_rates(table):
    """Return the false positives as multiples of each level at which 5 or more are expected."""
    table, cells = table.filter(pl.col("p").is_not_null()), {}
    for level in LEVELS:
        ratios = table.group_by("trait").agg((pl.col("p") < level).mean() / level)["p"]
        error = (
            max(ratios.std() or 0, (len(table) * level / len(ratios)) ** -0.5) / len(ratios) ** 0.5
        )
        cells[f"{level:g}"] = f"{ratios.mean():.2f} ± {error:.2f}" * (len(table) * level >= 5)
    return cells


def measure_error_rates(study, trait_type, options):
    traits = [
        pl.Series(f"t{k}", study.draw_trait(CASE_FRACTIONS[trait_type]))
        for k in range(options.traits)
    ]
    cohort = cnvstat.read(study.build_calls(), study.samples.with_columns(traits))
    model = {"trait": "t*", "covariates": ["age"], "relatives": options.relatives, "threads": 1}
    few = model | {"trait": [f"t{k}" for k in range(options.kernel_traits)]}
    sets = study.build_annotations() | {"set_null": "paper"}
    regions = study.loci.group_by("chrom", index=pl.col("start") // (5 * LOCUS_SPACING)).agg(
        pl.min("start"), pl.max("end")
    )
    regions = regions.drop("index").sort("chrom", "start").head(SET_COUNT)
    runs = {
        "scan": lambda: cnvstat.scan(cohort, models="any", replicates=options.replicates, **model),
        "burden": lambda: cnvstat.burden(cohort, **model),
        "enrich": lambda: cnvstat.enrich(cohort, **sets, **model),
        "ccret": lambda: cnvstat.ccret(cohort, **sets, **few),
        "genome ccret": lambda: cnvstat.ccret(cohort, **few),
        "ckat": lambda: cnvstat.ckat(cohort, regions=regions, **few),
        "concur": lambda: cnvstat.concur(cohort, regions=regions, **few),
        "omnibus": lambda: cnvstat.omnibus(cohort, **sets, **few),
    }
    for name in options.tests or runs:
        table, family_wise = runs[name](), ""
        if name == "scan":
            rejections = table.group_by("trait").agg(pl.min("p_fwer") <= 0.05)["p_fwer"]
            family_wise = f"{rejections.sum()} of {len(rejections)}"
        labels = {"design": study.design, "trait": trait_type, "test": f"`{name}`"}
        yield labels | format_rates(table) | {"family-wise": family_wise}


def measure_power(family_count, locus_count, level=1e-3):
    """Compare the scan with least squares at the true covariance, in sibships of four."""
    rng, size = np.random.default_rng(0), 4 * family_count
    families = np.arange(size) // 4
    parents = np.full((2, size + 2 * family_count), -1)
    parents[:, :size] = size + 2 * families + [[0], [1]]
    study = RelatedStudy("families", size, locus_count)
    study.pedigree = pedigree = SimulatedPedigree(parents, size)
    alleles, rows = pedigree.drop_alleles(rng, rng.integers(size, size=30 * locus_count))
    study.carriers = sparse.csc_array(
        (np.ones(rows.size), (rows, alleles // 30)), (size, locus_count)
    ).sign()
    carriers, ids = study.carriers.toarray(), study.samples["sample"]
    noise = np.array([study.draw_trait(None) for _ in range(locus_count)]).T
    traits = noise + 0.5 * carriers
    samples = study.samples.with_columns(pedigree.build_parent_columns(ids))
    samples = samples.hstack(pl.DataFrame(traits, [f"t{k}" for k in range(locus_count)]))
    cohort, row = cnvstat.read(study.build_calls(), samples), {}
    targets = study.loci.with_columns(trait=pl.format("t{}", pl.int_range(locus_count)))
    for relatives in "model", "exclude":
        model = {"trait": "t*", "covariates": ["age"], "relatives": relatives}
        table = cnvstat.scan(cohort, models="any", replicates=0, **model)
        p = table.join(targets, ["trait", "chrom", "start"], "semi")["p"]
        row[f"`--relatives {relatives}`"] = f"{(p < level).sum() / locus_count:.3f}"
    root = np.linalg.cholesky(np.linalg.inv(np.eye(4) + HERITABILITY / 2 * (1 - np.eye(4))))
    whitening = sparse.kron(sparse.eye_array(family_count), root.T)
    basis = np.linalg.qr(whitening @ np.column_stack([np.ones(size), samples["age"]]))[0]
    regressors = whitening @ carriers
    regressors -= basis @ (basis.T @ regressors)
    z = np.sum(regressors * (whitening @ traits), axis=0) / np.linalg.norm(regressors, axis=0)
    return row | {"generalized least squares": f"{np.mean(2 * stats.norm.sf(abs(z)) < level):.3f}"}


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("--designs", nargs="*", choices=DESIGNS, default=DESIGNS)
    parser.add_argument("--types", nargs="+", choices=CASE_FRACTIONS, default=CASE_FRACTIONS)
    parser.add_argument("--tests", nargs="+")
    parser.add_argument("--relatives", default="model")
    sizes = {"samples": 8000, "loci": 2000, "traits": 100, "kernel-traits": 20, "replicates": 200}
    for name, default in (sizes | {"power-traits": 400}).items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args(arguments)
    if options.smoke:
        smoke = "--designs families --types continuous --samples 200 --loci 16 --traits 2"
        options = parser.parse_args(f"{smoke} --kernel-traits 1 --power-traits 4".split())
    for design in options.designs:
        study = RelatedStudy(design, options.samples, options.loci)
        print_table(
            row for kind in options.types for row in measure_error_rates(study, kind, options)
        )
    if options.power_traits:
        print_table([measure_power(500, options.power_traits)])


if __name__ == "__main__":
    run_script(main)
