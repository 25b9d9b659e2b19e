"""Builders of small synthetic inputs for tests."""

import polars as pl

import cnvstat

VCF_HEADER = """\
##fileformat=VCFv4.2
##INFO=<ID=END,Number=1,Type=Integer,Description="">
##INFO=<ID=SVTYPE,Number=1,Type=String,Description="">
##INFO=<ID=SVLEN,Number=.,Type=Integer,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=CN,Number=1,Type=Integer,Description="">
##FORMAT=<ID=CNQ,Number=1,Type=Integer,Description="">
##FORMAT=<ID=FT,Number=1,Type=String,Description="">
"""


def make_vcf(samples, *records):
    """Return VCF text. Each record is "chrom pos alt info format genotype..."."""
    lines = ["#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT " + samples]
    for record in records:
        chrom, position, alt, rest = record.split(maxsplit=3)
        lines.append(f"{chrom} {position} . N {alt} . . {rest}")
    return VCF_HEADER + "".join(line.replace(" ", "\t") + "\n" for line in lines)


def make_frame(header, *rows):
    """Return a data frame of text from whitespace-separated rows."""
    schema = dict.fromkeys(header.split(), pl.String)
    return pl.DataFrame([row.split() for row in rows], schema, orient="row")


def make_cohort(*calls, sheet=None, **options):
    """Return a cohort from calls written as "sample chrom start end copies"."""
    return cnvstat.read(make_frame("sample chrom start end copies", *calls), sheet, **options)


def format_calls(cohort):
    """Format the calls as "sample chrom:start-end change", in the cohort's order."""
    names = cohort.samples["sample"]
    return [
        f"{names[sample_index]} {chrom}:{start}-{end} {change:+}"
        for sample_index, chrom, start, end, change, *_ in cohort.calls.iter_rows()
    ]
