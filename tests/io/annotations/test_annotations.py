"""Genes, gene sets, regions and weights."""

import gzip
import stat
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import cnvstat
from cnvstat.io.annotations.weights import read_weights
from tests.inputs import make_frame

TRANSCRIPT = "chr1\t+\t99\t900\t99\t900\t2\t99,799,\t200,900,"
REF_FLAT = f"A;1\tNM_1\t{TRANSCRIPT}\n"


def format_features(*rows):
    lines = (row.split(maxsplit=3) for row in rows)
    return "".join(f"1\tx\t{kind}\t{a}\t{b}\t.\t+\t.\t{rest}\n" for kind, a, b, rest in lines)


WITH_EXONS = {
    "refFlat": REF_FLAT,
    "refGene": f"585\tNM_1\t{TRANSCRIPT}\t0\tA;1\tcmpl\tcmpl\t0,0,\n",
    "gtf": "#!genome\n" + format_features(
        'gene 100 900 gene_id "G"; gene_name "A%3B1";',
        'exon 100 200 gene_id "G"; gene_name "A%3B1";',
        'CDS 150 200 gene_id "G"; gene_name "A%3B1";',
        'exon 800 900 gene_id "G"; gene_name "A%3B1";',
    ),
    "gtf without genes": format_features(
        'exon 100 200 gene_id "A%3B1"; transcript_id "T";',
        'exon 800 900 gene_id "A%3B1"; transcript_id "T";',
    ),
    "gff3": "##gff-version 3\n" + format_features(
        "gene 100 900 ID=g;Name=A%3B1",
        "mRNA 100 900 ID=t;Parent=g;Name=T",
        "mRNA 100 200 ID=u;Parent=g",
        "exon 100 200 Parent=t,u;Name=E1",
        "exon 800 900 Parent=t",
    ) + "##FASTA\n>1\nACGT\n",
}  # fmt: skip


@pytest.mark.parametrize("kind", WITH_EXONS)
def test_annotations_with_exons_agree(write, kind):
    genes = cnvstat.read_genes(write("genes.gz", gzip.compress(WITH_EXONS[kind].encode())))
    assert genes.names.to_list() == ["A;1"]
    assert genes.table.rows() == [(0, "1", 100, 900)]
    assert genes.exons.rows() == [(0, "1", 100, 200), (0, "1", 800, 900)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("glist", "1 100 900 A\n"),
        ("glist", "Genes of hg19\n1;100;900;A\n"),
        ("a.bed", "chr1\t99\t900\tA\t0\t+\n"),
        ("a.csv", "Symbol,Chromosome,Start,End\nA,1,100,900\n"),
    ],
)
def test_gene_lists_agree(write, name, text):
    genes = cnvstat.read_genes(write(name, text), border_kb=0.2)
    assert (genes.names.to_list(), genes.table.rows()) == (["A"], [(0, "1", 1, 1100)])
    with pytest.raises(cnvstat.InputError, match="lists no exons"):
        cnvstat.read_genes(write(name, text), gene_hit="exon")


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A local mock of UCSC's server for the directory `site`. Yields the requested paths."""
    requested_paths = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requested_paths.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site")) as httpd:
        monkeypatch.setenv("CNVSTAT_ANNOTATION_URL", f"http://127.0.0.1:{httpd.server_port}")
        monkeypatch.setenv("CNVSTAT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield requested_paths
        httpd.shutdown()


def test_build_is_downloaded_once(write, server, tmp_path):
    write("site/hg38/database/refFlat.txt.gz", gzip.compress(REF_FLAT.encode()))
    for name in "hg38", "GRCh38":
        assert len(cnvstat.read_genes(name).exons) == 2
    assert server == ["/hg38/database/refFlat.txt.gz"]
    assert (tmp_path / "cache/hg38.refFlat.txt.gz").stat().st_mode & stat.S_IROTH


def test_failed_download_is_not_cached(write, server, tmp_path):
    write("site/hg19/database/refFlat.txt.gz", gzip.compress(REF_FLAT.encode())[:-9])
    for build in "hg18", "hg19":
        with pytest.raises(cnvstat.InputError, match=f"Cannot fetch the genes of {build}"):
            cnvstat.read_genes(build)
    assert not list((tmp_path / "cache").iterdir())
    assert server.count("/hg18/database/refFlat.txt.gz") == 2


def list_members(sets):
    return [(sets.names[row], gene) for row, gene in sets.members.rows()]


GMT = "z set\tabout it\tA\t18S rRNA\nb\t\tB\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.gmt", GMT),
        ("a.txt", GMT),
        ("a.gmt", "My sets\n\n" + GMT.replace("\n", "\t\t\r\n") + GMT),
        ("a.gmt", GMT.replace("\t", ";")),
        ("a.csv", "gene,set\nA,z set\n18S rRNA,z set\nB,b\n"),
    ],
)
def test_gene_sets(write, name, text):
    expected = [("z set", "A"), ("z set", "18S rRNA"), ("b", "B")]
    assert list_members(cnvstat.read_sets(write(name, text))) == expected


@pytest.mark.parametrize("text", ["A\nB\n", "Gene\nA \n\nB", "A, B\n", "symbol,pLI\nA,1\nB,0.9\n"])
def test_plain_list_is_one_set(write, text):
    assert list_members(cnvstat.read_sets(write("fmrp.txt", text))) == [
        ("fmrp", "A"),
        ("fmrp", "B"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [(GMT + "b\t\tC\n", "line 3: another set is also named 'b'"), (GMT + "c\n", "line 3: a set")],
)
def test_invalid_gene_sets_raise(write, text, message):
    with pytest.raises(cnvstat.InputError, match=message):
        cnvstat.read_sets(write("a.gmt", text))


def test_regions_from_every_source(write):
    expected = [("chr16", 1000, 2000, "chr16:1000-2000"), ("2", 5, 9, "2:5-9")]
    for source in [
        "chr16:1,000-2,000,2:5-9",
        "chr16:1000 - 2000; 2:5-9",
        write("a.bed", "chr16\t999\t2000\n2\t4\t9\n"),
        write("ranges", "chr16 1000 2000\n2 5 9\n"),
        write("list", "chr16:1,000-2,000\n2:5-9\n"),
        write("a.tsv", "CHR BP1 BP2 TYPE\nchr16 1000 2000 1\n2 5 9 3\n"),
        make_frame("chrom start end", "chr16 1000 2000", "2 5 9"),
    ]:
        assert cnvstat.read_regions(source).drop("type", strict=False).rows() == expected
    assert cnvstat.read_regions(write("named", "1 5 9 A\n"))["name"].to_list() == ["A"]
    assert cnvstat.read_regions("chrX,Y")["chrom"].to_list() == ["chrX", "Y"]


def test_weights(write):
    assert read_weights(write("a", "A 2\nB 0,5\n")).rows() == [("A", 2), ("B", 0.5)]
    assert read_weights(write("a.bed", "1\t4\t9\t2\n")).rows() == [("1", 5, 9, 2)]
    assert read_weights(make_frame("Weight gene", "2 A", "2 A")).rows() == [("A", 2)]
    for text, message in [("A 2\nB -1\n", "line 2: .*negative"), ("A 2\nA 1\n", "earlier line")]:
        with pytest.raises(cnvstat.InputError, match=message):
            read_weights(write("a", text))


def test_options_apply_to_a_genes_object(write):
    genes = cnvstat.read_genes(write("genes", REF_FLAT), border_kb=0.01)
    assert cnvstat.read_genes(genes) is genes
    by_exon = cnvstat.read_genes(genes, gene_hit="exon")
    assert by_exon.exons.rows() == [(0, "1", 90, 210), (0, "1", 790, 910)]
    unpadded = cnvstat.read_genes(by_exon, border_kb=0)
    assert (unpadded.table.rows(), unpadded.hit) == ([(0, "1", 100, 900)], "exon")
    assert unpadded.names.to_list() == ["A;1"]
    with pytest.raises(cnvstat.InputError, match="gene_hit"):
        cnvstat.read_genes(genes, gene_hit="any")
