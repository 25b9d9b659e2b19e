"""Synthetic cohorts in PLINK's formats, written to the working directory as c.*."""

from pathlib import Path

import numpy as np

from tests.plink_compat.oracle import run_cnvstat


def write_lines(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def make_map(path="c.cnv"):
    Path(f"{path}.map").write_text(run_cnvstat(f"--cnv-list {path} --cnv-make-map")[".cnv.map"])


def write_random_cohort(seed, sample_count, call_count, site_count):
    """Ends fall on few sites, or one base off, so that intervals touch, nest and repeat."""
    rng = np.random.default_rng(seed)
    ids = [
        f"F{k // 3}{'x' * rng.integers(5)} {'i' * rng.integers(5)}{k}" for k in range(sample_count)
    ]

    def draw_intervals(count, min_length):
        first = rng.integers(1, site_count, count)
        start = 1000 * first + rng.integers(2, size=count)
        end = 1000 * (first + rng.integers(min_length, 9, count)) + rng.integers(2, size=count)
        chrom = rng.choice(["1", "2", "X"], count)
        return [f"{c} {a} {max(a, b)}" for c, a, b in zip(chrom, start, end, strict=True)]

    write_lines(
        "c.cnv",
        [
            f"{rng.choice(ids)} {interval} {rng.integers(5)} {rng.lognormal(2, 3):.3f} {k % 30}"
            for k, interval in enumerate(draw_intervals(call_count, 1))
        ],
    )
    make_map()
    sex = rng.choice(3, sample_count, p=[0.04, 0.48, 0.48])
    status = rng.choice([2, 1, 0, -9], sample_count, p=[0.4, 0.54, 0.03, 0.03])
    write_lines("c.fam", map("{} 0 0 {} {}".format, ids, sex, status))
    genes = [f"{interval} G{k}" for k, interval in enumerate(draw_intervals(site_count // 2, 0))]
    write_lines("c.genes", genes)
    write_lines("c.unnamed", [line.rsplit(" ", 1)[0] for line in genes[::2]])
    write_lines("c.set", ["ZZ", "AA", *(f"G{k}" for k in range(0, len(genes), 2))])
    write_lines("c.keep", ids[sample_count // 5 :])
    write_lines("c.remove", ids[::7])
    write_lines("c.within", [f"{sample_id} C{rng.integers(3)}" for sample_id in ids[3:]])
    values = [f"{rng.normal(3):.4f} {rng.integers(1, 3)} {rng.integers(2)}" for _ in ids]
    write_lines("c.pheno", ["FID IID height status flag", *map("{} {}".format, ids[2:], values)])
    values = [f"{rng.normal():.3f} {rng.choice([-9, *range(30)])}" for _ in ids]
    write_lines("c.covar", map("{} {}".format, ids[1:], values))
    write_lines("sparse.map", Path("c.cnv.map").read_text().splitlines()[::-1][: -site_count // 2])
