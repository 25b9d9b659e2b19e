"""Inclusion probabilities and time beside susieR, for a continuous trait and common CNVs.

python -m validation.finemap_susier [--write-fixture]

It requires Rscript with the package susieR (Debian: r-cran-susier).
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import cnvstat
from cnvstat.stats.susie import fit_susie
from validation.locus_studies import make_calls, make_cohort, make_loci
from validation.reporting import print_table
from validation.script import (
    MissingRequirementError,
    make_parser,
    require_r_package,
    run_script,
)

FIXTURE_PATH = Path(__file__).parent.parent / "tests" / "methods" / "finemap" / "susier_pip.txt"
FIXTURE_SIZE = 2000, 60
_R_CODE = """
setwd(commandArgs(TRUE)[1])
y <- scan("y.txt", quiet = TRUE)
X <- matrix(readBin("x.bin", "double", file.size("x.bin") / 8), length(y), byrow = TRUE)
R <- cor(X)
z <- sqrt(length(y)) * cor(X, y)[, 1]
invisible(susieR::susie(X[, 1:5], y))
individual <- system.time(fit <- susieR::susie(X, y, L = 10))
summary <- system.time(susieR::susie_rss(z, R, n = length(y), L = 10))
cat(sum(individual[1:2]), sum(summary[1:2]), fit$pip)
"""


def simulate_linked_deletions(seed, sample_count, site_count):
    """Return the changes at common, linked deletions, and a trait that three of them affect."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(site_count, 2, sample_count))
    for index in range(1, site_count):
        latent[index] = 0.98 * latent[index - 1] + np.sqrt(1 - 0.98**2) * latent[index]
    changes = -(latent > rng.uniform(0.5, 1, site_count)[:, None, None]).sum(axis=1).T
    effects = np.array([11, -10, 9]) / np.sqrt(sample_count)
    causal = changes[:, site_count // 6 :: site_count // 3][:, :3]
    return changes, causal @ effects + rng.normal(size=sample_count)


def build_cohort(changes, trait):
    return make_cohort(make_calls(changes, make_loci(changes.shape[1])), phenotype=trait)


def compute_pip(cohort):
    table = cnvstat.finemap(cohort, by="site", models="mirror", regions="1", replicates=0)
    return table["pip"].to_numpy()


def run_susier(changes, trait):
    """Return the CPU seconds of susie and of susie_rss, and the probabilities of susie."""
    with tempfile.TemporaryDirectory() as directory:
        np.savetxt(Path(directory) / "y.txt", trait)
        changes.astype(float).tofile(Path(directory) / "x.bin")
        command = [require_r_package("susieR"), "-e", _R_CODE, directory]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
    if "no package called" in process.stderr:
        raise MissingRequirementError("The R package susieR is not installed.")
    process.check_returncode()
    values = np.array(process.stdout.split(), dtype=float)
    return values[0], values[1], values[2:]


def measure_cpu_seconds(function, *arguments):
    function(*arguments)
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def compare_with_susier(seed, sample_count, site_count):
    changes, trait = simulate_linked_deletions(seed, sample_count, site_count)
    individual_seconds, summary_seconds, expected = run_susier(changes, trait)
    cohort, correlation = build_cohort(changes, trait), np.corrcoef(changes.T, trait)
    z = np.sqrt(sample_count) * correlation[-1, :-1]
    pips = pl.DataFrame({"actual": compute_pip(cohort), "expected": expected})
    return {
        "samples": f"{sample_count:,}",
        "sites": site_count,
        "largest difference": f"{(pips['actual'] - pips['expected']).abs().max():.3f}",
        "finemap, s": f"{measure_cpu_seconds(compute_pip, cohort):.2f}",
        "susie, s": f"{individual_seconds:.2f}",
        "fit alone, s": f"{measure_cpu_seconds(fit_susie, z, correlation[:-1, :-1], 10):.4f}",
        "susie_rss, s": f"{summary_seconds:.3f}",
    }


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("--write-fixture", action="store_true", help="store the tests' reference")
    options = parser.parse_args(arguments)
    if options.write_fixture:
        pip = run_susier(*simulate_linked_deletions(0, *FIXTURE_SIZE))[2]
        np.savetxt(FIXTURE_PATH, pip, "%.5f", header="validation.finemap_susier --write-fixture")
    sizes = [(500, 12)] if options.smoke else [FIXTURE_SIZE, (10_000, 200), (50_000, 100)]
    print_table(compare_with_susier(seed, *size) for seed, size in enumerate(sizes))


if __name__ == "__main__":
    run_script(main)
