import os
import random

import numpy as np
import pgenlib
import pytest

import cnvstat
from cnvstat.io.calls.isolation import DecoderError, iter_in_subprocess
from tests.inputs import format_calls, make_vcf
from tests.io.calls.test_vcf import convert_vcf

# Each mutation starts a process.
MUTATION_COUNT = int(os.environ.get("CNVSTAT_FUZZ_RUNS", "40")) // 10
SAMPLES = [f"s{index:02}" for index in range(30)]
VARIANTS = [
    ("1", 99, "<DEL>", "END=200"),
    ("1", 150, "A", "."),
    ("1", 300, "<CN0>,<CN2>,<CN4>", "END=900"),
    ("2", 300, "<DEL>,<DUP>", "SVLEN=10,500"),
    ("X", 5_000_000, "<DUP>", "END=5100000"),
]


@pytest.fixture
def fileset(write, tmp_path):
    """The paths of a .pgen file and of a VCF file with the same genotypes."""
    rng, records = np.random.default_rng(1), []
    write("a.psam", "#IID\tSEX\n" + "".join(f"{n}\t{1 + i % 2}\n" for i, n in enumerate(SAMPLES)))
    rows = (f"{chrom}\t{pos}\t.\tN\t{alt}\t{info}\n" for chrom, pos, alt, info in VARIANTS)
    write("a.pvar", "##source=test\n#CHROM\tPOS\tID\tREF\tALT\tINFO\n" + "".join(rows))
    path = tmp_path / "a.pgen"
    with pgenlib.PgenWriter(bytes(path), 30, len(VARIANTS), False, allele_ct_limit=4) as writer:
        for chrom, pos, alt, info in VARIANTS:
            allele_count = alt.count(",") + 2
            alleles = np.sort(rng.integers(allele_count, size=(30, 2), dtype=np.int32))
            alleles[rng.integers(30)] = -9
            writer.append_alleles(alleles.ravel(), allele_ct=allele_count)
            cells = " ".join(f"{a}/{b}".replace("-9", ".") for a, b in alleles)
            records.append(f"{chrom} {pos} {alt} {info} GT {cells}")
    return path, write("same.vcf", make_vcf(" ".join(SAMPLES), *records))


def write_bed(write, bim, genotype_bytes):
    write("b.bim", bim)
    write("b.fam", "".join(f"f{index} 1 0 0 1 {1 + index % 2}\n" for index in range(4)))
    return write("b.bed", b"l\x1b\x01" + bytes(genotype_bytes))


def test_pgen_equals_vcf(fileset, monkeypatch):
    monkeypatch.setattr("cnvstat.io.calls.pgen._BLOCK_GENOTYPE_COUNT", 60)
    pgen_path, vcf_path = fileset
    cohort, expected = (
        cnvstat.read(pgen_path),
        cnvstat.read(vcf_path, pgen_path.with_suffix(".psam")),
    )
    assert len(cohort.calls) > 80
    for name in "samples", "calls", "no_calls", "sites":
        assert getattr(cohort, name).equals(getattr(expected, name))


def test_bed_alleles_and_ends(write, caplog):
    # From the low bits: 00 is two copies of the first allele, 10 one, 11 none and 01 missing.
    bim = "1 1:100-200 0 99 <DEL> N\n1 DUP_1_300_400 0 300 N <DUP>\n2 site 0 500 <DEL> N\n"
    cohort = cnvstat.read(write_bed(write, bim, [0b01111000, 0b00001000, 0b10111111]))
    assert [call.split(" ", 1)[1] for call in format_calls(cohort)] == [
        *("1:100-200 -2", "1:100-200 -1", "1:301-400 +1", "2:501-501 -1")
    ]
    assert cohort.calls["person"].to_list() == [0, 1, 1, 3]
    assert cohort.no_calls["person"].to_list() == [3]
    assert cohort.samples["phenotype"].to_list() == ["1", "2", "1", "2"]
    assert "no end for 1 site" in caplog.text


def test_bed_takes_ends_from_pvar_and_infers_missing_reference(write):
    write(
        "b.pvar", "#CHROM POS ID REF ALT INFO\n1 9 other N <DEL> END=50\n1 99 a N <DEL> END=700\n"
    )
    path = write_bed(write, "1 a 0 99 <DEL> N\n", [0b01010110])
    cohort = cnvstat.read(path)
    assert (cohort.calls["start", "end"].rows(), len(cohort.no_calls)) == ([(100, 700)], 0)
    assert len(cnvstat.read(path, missing_genotype="unknown").no_calls) == 3


@pytest.mark.parametrize(
    ("bim", "message"),
    [
        ("1 a 0 99 A G\n", "no deletion or duplication"),
        ("1 a 0 99 <DEL> N\n1 b 0 999 <DEL> N\n", "does not match its 2 variants"),
        ("1 a 0 99 <DEL> N\n1 b\n", "line 2: expected 6 fields"),
    ],
)
def test_invalid_fileset_raises(write, bim, message):
    with pytest.raises(cnvstat.InputError, match=message):
        cnvstat.read(write_bed(write, bim, [0]))


def test_decoder_crash_raises():
    with pytest.raises(DecoderError, match="terminated"):
        list(iter_in_subprocess(os._exit, 139))


@pytest.mark.parametrize("suffix", [".pgen", ".pvar", ".psam", ".bcf"])
def test_mutated_bytes_are_read_or_raise_input_error(fileset, write, suffix):
    path, target = fileset[0], fileset[0].with_suffix(suffix)
    if suffix == ".bcf":
        text = make_vcf("ann bo", *["1 99 <DEL> END=200 GT:CN:FT 0/1:1:PASS 0/0:2:PASS"] * 9)
        convert_vcf(write("plain.vcf", text), path := target, "wbu")
    original, rng = target.read_bytes(), random.Random(suffix)
    for _ in range(MUTATION_COUNT):
        content = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            content[rng.randrange(len(content))] = rng.choice([rng.randrange(256), *b"0 \n,"])
        target.write_bytes(content)
        try:
            cohort = cnvstat.read(path)
        except cnvstat.InputError:
            continue
        assert (cohort.intervals.length > 0).all()
