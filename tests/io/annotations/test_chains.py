import gzip
from collections import defaultdict

import polars as pl
import pytest

import cnvstat
from cnvstat.data.liftover import lift_cohort
from cnvstat.io.annotations.chains import read_chain
from tests.inputs import format_calls, make_cohort, make_vcf

# 1-1000 moves by 100. 1001-1100 is deleted. 1101-2000 stays. 3001-4000 is inverted, and 4001-5000
# moves to chromosome 2. 6001-6400 and 6601-7000 stay, while 6401-6600 moves to chromosome 2.
CHAIN = """\
chain 1 chr1 9000 + 0 2000 chr1 9000 + 100 2000 1
1000 100 0
900

chain 1 chr1 9000 + 3000 4000 chr1 9000 - 5000 6000 2
1000

chain 1 chr1 9000 + 4000 5000 chr2 9000 + 0 1000 3
1000

chain 1 chr1 9000 + 6000 7000 chr1 9000 + 6000 6990 4
400 200 190
400

chain 1 chr1 9000 + 6400 6600 chr2 9000 + 2000 2200 5
200

"""


def test_calls_that_do_not_map_are_excluded(write):
    intervals = "1 1000", "1 2000", "901 1200", "900 1050", "3100 3200", "1500 3500", "4100 4200"
    cohort = make_cohort(*(f"ann 1 {interval} 1" for interval in (*intervals, "6001 7000")))
    lifted = lift_cohort(cohort, read_chain(write("a.chain", CHAIN)), 0.1)
    assert format_calls(lifted) == ["ann 1:101-1100 -1", "ann 1:101-2000 -1"]
    counts = {item.reason.split()[0]: item.call_count for item in lifted.exclusions}
    assert counts == {"an": 1, "split": 3, "inverted": 1, "length": 1}


def test_end_in_a_gap_is_trimmed(write):
    cohort = make_cohort("ann 1 1 1037 1", "ann 1 1090 2000 1")
    lifted = lift_cohort(cohort, read_chain(write("a.chain", CHAIN)), 0.1)
    assert format_calls(lifted) == ["ann 1:101-1100 -1", "ann 1:1101-2000 -1"]


def test_no_calls_sites_and_neutral_segments_are_lifted(write, tmp_path, caplog):
    text = make_vcf("ann bo cy", "1 10 <CNV> END=20 CN 1 . 2.2", "1 3100 <CNV> END=3200 CN 1 . 2.2")
    cohort, chain = cnvstat.read(write("a.vcf", text)), write("a.chain", CHAIN)
    lifted = lift_cohort(cohort, read_chain(chain), 0.1)
    for table in lifted.calls, lifted.no_calls, lifted.sites, lifted.neutral_segments:
        assert table["start", "end"].rows() == [(111, 120)]
    assert "Excluded 1 no-call that cannot" in caplog.text
    cnvstat.convert(cohort, tmp_path / "out", liftover=chain)
    assert format_calls(cnvstat.read(tmp_path / "out/calls.tsv")) == ["ann 1:111-120 -1"]


@pytest.mark.parametrize("text", ["", "chr1\t1\t9\n", CHAIN[:60], "900\n" + CHAIN])
def test_invalid_chain_raises(write, text):
    with pytest.raises(cnvstat.InputError, match="chain file"):
        read_chain(write("a.chain", text))


def read_clingen_regions(path):
    rows = (line.split("\t") for line in path.read_text().splitlines() if line[:1] != "#")
    frame = pl.DataFrame([(row[0], row[3]) for row in rows], ["sample", "interval"], orient="row")
    frame = frame.filter(pl.col("interval").str.starts_with("chr"))
    return cnvstat.read(frame.with_columns(type=pl.lit("del")))


def index_by_sample(cohort):
    names = cohort.samples["sample"].gather(cohort.calls["person"])
    return dict(zip(names, cohort.calls["chrom", "start", "end"].rows(), strict=True))


def read_forward_blocks(path):
    """Return the closed source intervals of the ungapped blocks, without the library."""
    blocks = defaultdict(list)
    for fields in map(str.split, gzip.decompress(path.read_bytes()).decode().splitlines()):
        if fields and fields[0] == "chain":
            chrom, position, is_forward = (
                fields[2],
                int(fields[5]),
                fields[7:10:2] == [fields[2], "+"],
            )
        elif fields:
            blocks[chrom] += [(position + 1, position + int(fields[0]))] * is_forward
            position += sum(map(int, fields[:2]))
    return blocks


def test_clingen_regions_map_to_their_grch38_positions(data):
    old, new = (
        read_clingen_regions(data / f"loci/ClinGen_region_curation_list_GRCh{build}.tsv")
        for build in (37, 38)
    )
    path = data / "chain/GRCh37_to_GRCh38.chain.gz"
    chain, blocks = read_chain(path), read_forward_blocks(path)
    lifted = lift_cohort(old, chain, 0.1)
    assert lifted.chromosomes.builds == ("hg38",)
    unbroken = [
        name
        for name, (chrom, start, end) in index_by_sample(old).items()
        if any(first <= start and end <= last for first, last in blocks[chrom])
    ]
    actual, expected = index_by_sample(lifted), index_by_sample(new)
    assert len(unbroken) > 200
    # ClinGen's own lists differ in these: one is absent, three have another length, and three are
    # on another copy of a segmental duplication in 10q11.
    curated = {f"ISCA-{number}" for number in (46748, 37405, 46753, 46755, 46432, 46434, 46435)}
    assert {name for name in unbroken if actual[name] != expected.get(name)} == curated
    with pytest.raises(cnvstat.InputError, match="converts from hg19, but the calls fit hg38"):
        lift_cohort(lifted, chain, 0.1)
