"""The linear mixed model beside GEMMA, and on the yeast strains with a kinship matrix.

python -m validation.relatives_peers
"""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import cnvstat
from cnvstat.events import Choice, collect_events
from validation.relatives import RelatedStudy
from validation.reporting import print_table
from validation.script import get_data_directory, make_parser, require_program, run_script


def write_matrix(path, ids, matrix):
    """Write `matrix` as text, with `ids` in the file beside it."""
    pl.DataFrame(matrix).write_csv(path, include_header=False, separator="\t", float_precision=6)
    Path(f"{path}.id").write_text("\n".join(ids))


def write_dense_study(directory, sample_count, locus_count, trait_count):
    """Write a herd with a dense genomic matrix, as cnvstat's files and as GEMMA's."""
    study = RelatedStudy("herd", sample_count, locus_count)
    # A matrix estimated from markers is the pedigree's plus noise in every entry.
    markers = study.rng.normal(size=(sample_count, 100)) / 30
    matrix = study.pedigree.relatedness.to_sparse().toarray() + markers @ markers.T
    write_matrix(directory / "kinship.txt", study.samples["sample"], matrix)
    traits = [pl.Series(f"t{k}", study.draw_trait(None)) for k in range(trait_count)]
    study.samples.select("sample", *traits).write_csv(directory / "samples.csv")
    study.build_calls().write_csv(directory / "calls.csv")

    fam = study.samples.select("sample", pl.col("sample").alias("IID"), a=0, b=0, c=0, y=traits[0])
    fam.write_csv(directory / "study.fam", include_header=False, separator=" ")
    name = pl.format("{}:{}", "chrom", "start").alias("name")
    bim = study.loci.select("chrom", name, pl.lit(0), "start", a=pl.lit("A"), b=pl.lit("C"))
    bim.write_csv(directory / "study.bim", include_header=False, separator="\t")
    # In a .bed file, 2 is a heterozygote and 3 has no first allele. A byte has four samples.
    codes = (3 - study.carriers.T.astype(np.uint8).toarray()).reshape(locus_count, -1, 4)
    packed = np.sum(codes << np.arange(0, 8, 2, dtype=np.uint8), axis=2, dtype=np.uint8)
    (directory / "study.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())


def build_gemma_command(directory):
    """Return the command of GEMMA's Wald tests of the first trait."""
    inputs = "-bfile", directory / "study", "-k", directory / "kinship.txt"
    return require_program("gemma"), *inputs, "-lmm", "1", "-maf", "0", "-outdir", directory


def compare_with_gemma(directory, command):
    """Return the relative difference in τ, and the largest difference in a Wald statistic."""
    subprocess.run(command, check=True, capture_output=True)
    expected = pl.read_csv(directory / "result.assoc.txt", separator="\t")
    log = (directory / "result.log.txt").read_text()
    genetic, residual = (
        float(re.search(rf"## {v} estimate.*= (\S+)", log)[1]) for v in ("vg", "ve")
    )
    with collect_events() as events:
        cohort = cnvstat.read(directory / "calls.csv", directory / "samples.csv")
        model = {"trait": "t0", "kinship": directory / "kinship.txt"}
        table = cnvstat.scan(cohort, models="any", replicates=0, **model)
    ratio = {choice.name: choice.value for choice in events.get_events(Choice)}[
        "variance_component"
    ]
    table = table.select(rs=pl.format("{}:{}", "chrom", "start"), z=pl.col("beta") / pl.col("se"))
    table = table.join(expected, on="rs")
    return {
        "loci": len(table),
        "variance ratio": abs(ratio * residual / genetic - 1),
        "z": (table["z"] - table["beta"] / table["se"]).abs().max(),
    }


def scan_yeast(directory):
    """Scan growth on copper, without and with the correlation of the strains' copy numbers."""
    yeast = get_data_directory() / "yeast"
    files = yeast / "genesMatrix_CopyNumber.tab.gz", yeast / "phenoMatrix_35Conditions.tab.gz"
    cohort = cnvstat.read(*files, id_pattern="^(?:SACE_)?([A-Z]{3})")
    calls = pl.concat([cohort.calls, cohort.neutral_segments])
    sites = calls.select(pl.struct("chrom", "start").rank("dense")).to_series().to_numpy() - 1
    copies = np.zeros((len(cohort.samples), sites.max() + 1))
    copies[calls["person"].to_numpy(), sites] = calls["dosage"].to_numpy()
    copies = stats.zscore(copies[:, np.ptp(copies, axis=0) > 0])
    path = directory / "yeast.txt"
    write_matrix(path, cohort.samples["sample"], copies @ copies.T / copies.shape[1])
    for kinship in None, path:
        table = cnvstat.scan(cohort, trait="YPDCUSO410MM", models="dosage", kinship=kinship)
        yield {
            "kinship": "no" if kinship is None else "yes",
            "loci with p_fwer ≤ 0.05": (table["p_fwer"] <= 0.05).sum(),
            "first": table.sort("p", nulls_last=True)["name"][0],
            "p": f"{table['p'].min():.1e}",
        }


def main(arguments=None):
    options = make_parser(__doc__).parse_args(arguments)
    with tempfile.TemporaryDirectory() as name:
        write_dense_study(
            directory := Path(name), *((100, 20) if options.smoke else (1000, 1000)), 1
        )
        print_table([compare_with_gemma(directory, build_gemma_command(directory))])
        if not options.smoke:
            print_table(scan_yeast(directory))


if __name__ == "__main__":
    run_script(main)
