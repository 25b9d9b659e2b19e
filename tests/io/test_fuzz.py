"""Mutated files produce a result or InputError. CNVSTAT_FUZZ_RUNS sets the mutation count."""

import contextlib
import os
import random
import re
from unittest import mock

import pytest

import cnvstat
from cnvstat.data.model_spec import ModelSpec
from cnvstat.data.preparation import prepare_analysis
from cnvstat.io.annotations.weights import read_weights
from tests.inputs import make_frame, make_vcf
from tests.io.annotations.test_annotations import GMT, WITH_EXONS
from tests.io.calls.test_call_tables import CLEAN, PENNCNV
from tests.io.calls.test_callers import CASES, LAYOUTS

MUTATION_COUNT = int(os.environ.get("CNVSTAT_FUZZ_RUNS", "40"))
REPLACEMENT_TOKENS = [
    *'\t ,;"\n\r#-+.:=\'|{}\0é/', "", "NA", "nan", "inf", "-1", "0", "2", "1e400", "1e9", "1,5",
    "9" * 30, "X", "chr", "del", "sample", "FID", "IID", "text", "gene", "<CNV>", "./.", "٣",
]  # fmt: skip


def read_calls(path):
    cohort = cnvstat.read(path)
    assert (cohort.change != 0).all()
    assert (cohort.intervals.length > 0).all()
    assert not cohort.calls["person", "chrom", "start", "end"].null_count().sum_horizontal().item()


def read_sheet(path):
    cohort = cnvstat.read(make_frame("sample chrom start end type", "ann 1 1 9 del"), path)
    prepare_analysis(cohort, spec=ModelSpec(covariates=("sex",)))


def read_sample_map(path):
    calls = make_frame("sample chrom start end type", "c1 1 1 9 del")
    cnvstat.read(calls, make_frame("sample asd", "ann 1", "bo 0"), sample_map=path)


def read_traits(path):
    calls = make_frame("sample chrom start end type", "ann 1 1 9 del")
    cnvstat.read(calls, [make_frame("sample", "ann", "bo"), path], min_cases=1)


def read_as_large_sheet(path):
    with mock.patch("cnvstat.data.columns._MAX_TEXT_COLUMNS", 1):
        read_traits(path)


FAM = "f ann 0 0 1 2\ng bo 0 0 2 1\nh cy 0 0 1 1\ni di 0 0 2 2\ni ed 0 di 2 1\n"
SEEDS = {
    "a.csv": (read_calls, CLEAN),
    "a.cnv": (read_calls, "FID IID CHR BP1 BP2 TYPE SCORE SITES\nf a 23 1 9 1 0 0\n"),
    "b.cnv": (read_calls, "f a 23 1 9 1 0 0\nf b 1 1 9 3 2 4\n"),
    "a.rawcnv": (read_calls, PENNCNV.format("X:1-9", "2,cn=1", "a.txt") * 2),
    "a.cns": (read_calls, "chromosome\tstart\tend\tgene\tlog2\tprobes\nchr1\t0\t9\t-\t-1\t3\n"),
    "a.seg": (read_calls, "@RG\tSM:a\nCONTIG START END MEAN_LOG2_COPY_RATIO CALL\n1 1 9 -1 -\n"),
    "a.xcnv": (read_calls, "SAMPLE CNV INTERVAL Q_SOME CN\nann DEL 1:100-200 90 1\n"),
    "a.bed": (read_calls, "chr1\t0\t9\tann\tDEL\t1\nchr2\t0\t9\tbo\tDUP\t3\n"),
    "a.vcf": (
        read_calls,
        make_vcf("ann bo", "1 9 <DEL>,<CN3> SVLEN=5 GT:CN:FT 0/1:1:. ./.:3:.",
                 "X 9 <CNV> END=12 CN 1 3")
        .replace('##FORMAT=<ID=CN,Number=1,Type=Integer,Description="">\n', ""),
    ),
    "sheet.csv": (read_sheet, "id;sex;phenotype\nann;F;1,5\nbo;M;2\ncy;F;3\ndi;M;0\n"),
    "a.fam": (read_sheet, FAM),
    "sites.csv": (read_calls, "site,chrom,start,end,a,b,c\ns,1,1,9,2,1,NA\nt,X,5,9,3.5,2,2\n"),
    "samples.tsv": (read_calls, "sample\t1:1-9\t2:5-9\na\t2\t3\nb\t1\t2\n"),
    "genes.txt": (read_calls, "Hugo_Symbol Entrez_Gene_Id a b\nA 1 -1 0\nB 2 0 2\n"),
    "map.csv": (read_sample_map, "chip,sample\nc1,ann\nc2,bo\n"),
    "diagnoses.csv": (read_traits, "eid,code\nann,E11\nann,I10\nbo,I10\n"),
    "expression.csv": (read_traits, "gene_id,ann,bo\nA,1.5,-9\nB,3,4\n"),
    "wide.csv": (read_as_large_sheet, "id,a,b\nann,1,x\nbo,-9,y\ncy,2.5,NA\n"),
    "glist": (lambda path: cnvstat.read_genes(path).table, "1 1 9 A\nX 5 9 B\n"),
    "refFlat": (lambda path: cnvstat.read_genes(path).exons, WITH_EXONS["refFlat"]),
    "a.gtf": (lambda path: cnvstat.read_genes(path).exons, WITH_EXONS["gtf"]),
    "a.gff3": (lambda path: cnvstat.read_genes(path).exons, WITH_EXONS["gff3"]),
    "a.gmt": (cnvstat.read_sets, GMT),
    "sets.txt": (cnvstat.read_sets, "set,gene\na,A\nb,B\n"),
    "regions": (cnvstat.read_regions, "chr1:1-9 A\n2:1,000-2,000\n"),
    "weights": (read_weights, "chrom start end weight\n1 1 9 0.5\n"),
}  # fmt: skip
SEEDS |= {
    f"{format}/{name}": (read_calls, text.replace(" ", "\t"))
    for format, (name, text) in LAYOUTS.items()
}
SEEDS |= {
    f"{path.parent.name}/{path.name}": (read_calls, path.read_text())
    for name in ("clamms", "freec-cnvs", "cnvpytor-tsv", "ichorcna", "mocha", "iscn", "headerless*")
    for path in CASES.glob(f"{name}/*")
}
SEEDS["mapped.txt"] = (
    lambda path: cnvstat.read(path, columns="sample=a,interval=2,log2=c"),
    "a b c\nann 1:1-9 -1\nbo X:5-9 0.1\n",
)


def mutate_text(text, rng):
    tokens = re.findall(r"\w+|\W", text)
    # htslib parses a VCF's header, so only the records are mutated.
    first = tokens.index("CHROM") if "CHROM" in tokens else 0
    for _ in range(rng.randint(1, 3)):
        index = rng.randint(min(first, len(tokens)), len(tokens))
        span = rng.choice([0, 1, 1, 1, 2, 5, 1000])
        tokens[index : index + span] = [
            rng.choice(REPLACEMENT_TOKENS if rng.random() < 0.8 else tokens or [""])
        ]
    return "".join(tokens)


@pytest.mark.parametrize("name", SEEDS)
def test_mutated_file_is_read_or_raises_input_error(write, name):
    reader, text = SEEDS[name]
    reader(write(name, text))
    rng = random.Random(name)
    for _ in range(MUTATION_COUNT):
        path = write(name, mutate_text(text, rng))
        with contextlib.suppress(cnvstat.InputError):
            reader(path)
