"""The reading of calls, whole process, beside PLINK 1.07 (`plink1`) and `bcftools`."""

import sys
from pathlib import Path

import cyvcf2
import numpy as np
import polars as pl

import cnvstat
from benchmarks.timing import format_row, time_interleaved

VCF_HEADER = "".join(
    f"##{line}\n"
    for line in [
        "fileformat=VCFv4.2",
        *(f"contig=<ID={k}>" for k in range(1, 23)),
        'INFO=<ID=END,Number=1,Type=Integer,Description="">',
        'FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        'FORMAT=<ID=CN,Number=1,Type=Integer,Description="">',
        'FORMAT=<ID=GQ,Number=1,Type=Integer,Description="">',
    ]
)
VCF_COLUMNS = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"


def simulate_calls(sample_count, count):
    """Return calls at recurrent loci of very different frequencies, sorted by sample."""
    rng = np.random.default_rng(1)
    loci = count // 4
    locus = (loci * rng.random(count) ** 2).astype(int)
    start = rng.integers(1, 45_000_000, loci)[locus] + rng.integers(0, 3, count) * 1000
    return pl.DataFrame(
        {
            "sample": np.char.add("S", np.sort(rng.integers(0, sample_count, count)).astype(str)),
            "chrom": rng.integers(1, 23, loci)[locus],
            "start": start,
            "end": start + rng.lognormal(11, 1, loci).astype(int)[locus],
            "copies": rng.choice([1, 3], loci)[locus],
            "score": rng.uniform(5, 300, count).round(1),
            "probes": rng.integers(3, 200, count),
        }
    )


def write_plink(stem, sample_count, count):
    calls = simulate_calls(sample_count, count)
    calls = calls.select(pl.col("sample").alias("FID"), pl.all())
    calls.columns = ["FID", "IID", "CHR", "BP1", "BP2", "TYPE", "SCORE", "SITES"]
    calls.write_csv(f"{stem}.cnv", separator=" ")
    Path(f"{stem}.fam").write_text(
        "".join(f"S{k} S{k} 0 0 1 {1 + k % 2}\n" for k in range(sample_count))
    )


def write_penncnv(path, sample_count, count):
    line = "chr{}:{}-{}   numsnp={}   length=1,000   state2,cn={} run/{}.txt "
    line += "startsnp=rs1 endsnp=rs2 conf={}"
    lines = pl.format(line, "chrom", "start", "end", "probes", "copies", "sample", "score")
    table = simulate_calls(sample_count, count).select(lines)
    table.write_csv(path, include_header=False, quote_style="never")


def write_sample_files(directory, sample_count, suffix):
    directory.mkdir()
    record = "{}\t{}\t.\tN\t<CNV>\t.\t.\tEND={}\tGT:CN\t./.:{}"
    for (name,), calls in simulate_calls(sample_count, 30 * sample_count).group_by("sample"):
        if suffix == "vcf":
            lines = calls.select(pl.format(record, "chrom", "start", "end", "copies")).to_series()
            text = VCF_HEADER + "\n".join([VCF_COLUMNS + name, *lines, ""])
        else:
            calls = calls.select("start", "end", "probes", chromosome="chrom", cn="copies")
            text = calls.with_columns(gene=pl.lit("-"), log2=0.0).write_csv(separator="\t")
        (directory / f"{name}.{suffix}").write_text(text)


def write_joint_vcf(path, sample_count, site_count):
    rng = np.random.default_rng(1)
    genotypes = np.array(["0/0:2:99", "0/1:1:60", "./.:.:."])
    plain = path.with_suffix("")
    with plain.open("w") as file:
        file.write(
            VCF_HEADER + VCF_COLUMNS + "\t".join(f"S{k}" for k in range(sample_count)) + "\n"
        )
        for site in range(1, site_count + 1):
            frequency = 0.2 * rng.random() ** 20 + 1 / sample_count
            drawn = rng.choice(genotypes, sample_count, p=[0.999 - frequency, frequency, 0.001])
            file.write(f"1\t{site}000\t.\tN\t<DEL>\t.\tPASS\tEND={site}900\tGT:CN:GQ\t")
            file.write("\t".join(drawn.tolist()) + "\n")
    reader = cyvcf2.VCF(plain)
    writer = cyvcf2.Writer(path, reader, "wz")
    for record in reader:
        writer.write_record(record)
    writer.close()
    plain.unlink()


def time_read(context, path, repeats=2):
    if context.smoke:
        return context.time_call(lambda: cnvstat.read(path))[0]
    code = f"import cnvstat; cnvstat.read({str(path)!r})"
    return context.time_process(sys.executable, "-c", code, repeats=repeats)


def compare_with_plink(context):
    prefix, directory = context.prepare_cohort(40_000), context.output_directory
    path = Path(f"{prefix}.cnv")
    calls = f"{len(path.read_text().splitlines()) - 1:,} PLINK calls"
    costs = {
        "read": time_read(context, path),
        "convert": context.time_cnvstat("convert", path, "--out", directory / "converted"),
    }
    plink = "plink1", "--noweb", "--silent", "--cfile", prefix, "--out", directory / "load"
    peer_seconds = context.time_process(*plink).seconds
    for job, cost in costs.items():
        yield format_row(f"`{job}` {calls}", cost, 0.67, "PLINK 1.07's load", peer_seconds)


def compare_with_bcftools(context):
    sample_count, site_count = context.select_size((10_000, 2000), (50, 20))
    write_joint_vcf(vcf := context.output_directory / "joint.vcf.gz", sample_count, site_count)
    query = "bcftools", "query", "-f", r"%CHROM %POS %END[ %GT:%CN]\n", vcf
    cost, peer_cost = time_interleaved(
        lambda: time_read(context, vcf, 1), lambda: context.time_process(*query, repeats=1)
    )
    job = f"`read` a VCF of {sample_count:,} samples by {site_count:,} sites"
    yield format_row(job, cost, 0.5, "bcftools query", peer_cost.seconds)


def time_large_files(context):
    sample_count, call_count = context.select_size((500_000, 2_000_000), (50, 200))
    directory = context.output_directory
    write_plink(directory / "large", sample_count, call_count)
    write_penncnv(directory / "large.rawcnv", sample_count, call_count)
    for kind, name in ("PLINK", "large.cnv"), ("PennCNV", "large.rawcnv"):
        cost = time_read(context, directory / name)
        yield format_row(f"`read` {call_count:,} {kind} calls", cost, "a few s, 1 GB")


def time_many_files(context):
    for kind, suffix in ("CNVkit", "cns"), ("VCF", "vcf"):
        for count in context.select_size((1000, 10_000), (3,)):
            write_sample_files(path := context.output_directory / f"{suffix}{count}", count, suffix)
            cost = time_read(context, path, 1)
            yield format_row(f"`read` {count:,} {kind} files", cost, "linear time")


JOBS = compare_with_plink, compare_with_bcftools, time_large_files, time_many_files
