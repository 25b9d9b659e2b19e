"""Small synthetic studies, in the form that the dense implementations take and as a `Cohort`."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from cnvstat.api.cohort import Cohort
from cnvstat.genome.genes import Genes

CALL_COLUMNS = ["person", "chrom", "start", "end", "change"]


def make_cohort(calls, **columns):
    sample_count = len(next(iter(columns.values())))
    samples = pl.DataFrame(
        {"sample": [f"s{sample_index:05}" for sample_index in range(sample_count)], **columns}
    )
    return Cohort.from_frames(samples, pl.DataFrame(calls, CALL_COLUMNS, orient="row"))


def make_genes(loci):
    rows = [(name, *part) for name, parts in loci.items() for part in parts]
    return Genes.from_frames(pl.DataFrame(rows, ["gene", "chrom", "start", "end"], orient="row"))


@dataclass
class RandomStudy:
    """Calls that nest, touch and overlap within a sample, and genes with two intervals."""

    seed: int
    binary: bool
    sample_count: int = 80

    def __post_init__(self):
        rng = np.random.default_rng(self.seed)
        count = self.sample_count * 3 // 4 if self.seed % 2 else self.sample_count * 2
        starts = rng.integers(1, 12, count) * 50 + rng.integers(0, 20, count)
        self.calls = list(
            zip(
                rng.integers(self.sample_count, size=count).tolist(),
                rng.choice(["1", "2"], count).tolist(),
                starts.tolist(),
                (starts + rng.integers(0, 36, count)).tolist(),
                rng.choice([-2, -1, -1, 1, 1, 3], count).tolist(),
                strict=True,
            )
        )
        self.age = rng.normal(size=self.sample_count).round(3)
        self.y = (self.age / 2 + rng.normal(size=self.sample_count)).round(3)
        self.y = 1.0 * (self.y > 0) if self.binary else self.y
        trait = self.y.astype(int) if self.binary else self.y
        self.cohort = make_cohort(self.calls, phenotype=trait, age=self.age)
        self.gene_loci = {f"G{k:02}": [("1", 45 * k + 1, 45 * k + 30)] for k in range(1, 16)}
        for k, parts in enumerate(list(self.gene_loci.values())[:6]):
            parts.append(("2", 90 * k + 40, 90 * k + 100))
        self.genes = make_genes(self.gene_loci)

    def compute_burden(self, keep=lambda call: True):
        """Return each sample's number of calls and their mean length in kb."""
        lengths_kb = [
            [(c[3] - c[2] + 1) / 1000 for c in self.calls if c[0] == sample_index and keep(c)]
            for sample_index in range(self.sample_count)
        ]
        overall_mean = np.mean([np.mean(kb) for kb in lengths_kb if kb])
        return np.array([len(kb) for kb in lengths_kb]), np.array(
            [np.mean(kb or overall_mean) for kb in lengths_kb]
        )
