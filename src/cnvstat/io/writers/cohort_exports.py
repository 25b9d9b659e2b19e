"""Export of a cohort as TSV, Parquet, BED or PLINK files that can be read back."""

from itertools import chain

import polars as pl
import polars.selectors as cs

from cnvstat.data.cohort import Cohort
from cnvstat.data.columns import find_column, has_family_ids, parse_sex
from cnvstat.data.relatives import PARENT_COLUMNS
from cnvstat.data.trait_encoding import parse_optional_phenotype
from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.genome.genes import Genes
from cnvstat.io.calls.copy_states import NEUTRAL_WORD, NO_CALL_WORD
from cnvstat.io.calls.tables import SEGMENT_COLUMN, SITE_COLUMN
from cnvstat.io.writers.ccret_matrices import build_matrix_files
from cnvstat.io.writers.files import Content
from cnvstat.io.writers.tables import iter_tsv_chunks, stream_tables
from cnvstat.options.tools import ExportFormat


def build_export_files(
    cohort: Cohort, to: ExportFormat, *, genes: Genes | None = None, trait: str | None = None
) -> dict[str, Content]:
    """Return the contents of the files of format `to`, keyed by file name."""
    if genes is not None:
        cohort.check_genes(genes)
    files: dict[str, Content]
    if to == "matrices":
        files = build_matrix_files(cohort, genes)
    elif to == "plink":
        files = _build_plink_files(cohort, trait)
    else:
        files = _build_call_files(cohort, to)
    if len(cohort.no_calls):
        record_note(
            f"no_calls.tsv lists {format_count(len(cohort.no_calls), 'no-call')}. Pass it to a "
            "test together with the calls, or they will count as normal genotypes."
        )
        table = _with_sample_ids(cohort, cohort.no_calls).drop("person")
        files["no_calls.tsv"] = table.with_columns(type=pl.lit(NO_CALL_WORD))
    if len(cohort.neutral_segments) and to not in ("plink", "matrices"):
        record_note(
            f"neutral_segments.tsv lists {format_count(len(cohort.neutral_segments), 'value')} "
            "between the thresholds of a call. Pass it together with the calls for dosage tests."
        )
        table = _build_call_table(cohort, cohort.neutral_segments, cohort.neutral_segments)
        files["neutral_segments.tsv"] = _format_values(table)
    if cohort.sites is not None and to != "matrices":
        record_note(
            f"sites.tsv lists {format_count(len(cohort.sites), 'site')}. Pass it together with "
            "the calls to scan by site."
        )
        files["sites.tsv"] = cohort.sites.rename({"name": SITE_COLUMN})
    return files | {"samples.tsv": cohort.samples}


def _build_call_files(cohort: Cohort, to: ExportFormat) -> dict[str, Content]:
    """Return the file of calls, whose rows are produced in parts as it is written."""

    def build_table(calls: pl.DataFrame) -> pl.DataFrame:
        table = _build_call_table(cohort, calls, cohort.call_rows)
        if to == "bed":
            table = table.with_columns(pl.col("start") - 1).rename({"chrom": "#chrom"})
            first = ["#chrom", "start", "end"]
            table = table.select(*first, pl.exclude(first))
        return table if to == "parquet" else _format_values(table)

    tables = map(build_table, cohort.iter_calls())
    if to == "parquet":
        return {
            "calls.parquet": stream_tables(tables, build_table(cohort.call_rows.clear()).schema)
        }
    chunks = (iter_tsv_chunks(t, include_header=not index) for index, t in enumerate(tables))
    return {"calls.bed" if to == "bed" else "calls.tsv": chain.from_iterable(chunks)}


def _build_call_table(cohort: Cohort, rows: pl.DataFrame, all_rows: pl.DataFrame) -> pl.DataFrame:
    """Return `rows` in the `table` format, without the columns that `all_rows` do not need."""
    normal_copies = (pl.col("copies") - pl.col("dosage")).round().cast(pl.Int64)
    type_words = {-1: "del", 0: NEUTRAL_WORD, 1: "dup"}
    table = _with_sample_ids(cohort, rows).select(
        "sample",
        "chrom",
        "start",
        "end",
        pl.col("change").sign().replace_strict(type_words, return_dtype=pl.String).alias("type"),
        "copies",
        "score",
        "probes",
        normal_copies=normal_copies,
        log2="log2",
    )
    if (all_rows["copies"] % 1 == 0).all():
        table = table.cast({"copies": pl.Int64})
    if cohort.is_tumour_segments:
        table = table.with_columns(pl.lit(True).alias(SEGMENT_COLUMN))
    unused = [name for name in ("score", "probes", "log2") if not all_rows[name].count()]
    unusual = (normal_copies != 2) | pl.col("chrom").is_in(["X", "Y"])
    if not all_rows.select((unusual & pl.col("copies").is_not_null()).any()).item():
        unused.append("normal_copies")
    return table.drop(unused)


def _format_values(table: pl.DataFrame) -> pl.DataFrame:
    """Convert copies and log2 ratios to text, which is written without rounding."""
    values = cs.by_name("copies", "log2", require_all=False) & cs.float()
    return table.with_columns(values.cast(pl.String).str.strip_suffix(".0"))


def _with_sample_ids(cohort: Cohort, table: pl.DataFrame) -> pl.DataFrame:
    return table.select(cohort.samples["sample"].gather(table["person"]), pl.all())


def _build_plink_files(cohort: Cohort, trait: str | None) -> dict[str, Content]:
    fam = _build_fam_table(cohort, trait)
    for values in fam:
        if len(invalid_ids := values.filter(values.str.contains(r'[\s"]|^#'))):
            raise InputError(
                f"PLINK's files cannot contain the ID {invalid_ids[0]!r}. Rename it, or use --to "
                "table."
            )
    calls = cohort.calls.select(
        *fam.select("FID", "IID")[cohort.sample_indices],
        CHR="chrom",
        BP1="start",
        BP2="end",
        # PLINK's TYPE is relative to 2 on every chromosome, so a gain on X in a male is 3.
        TYPE=(2 + pl.col("change")).clip(0),
        SCORE=pl.col("score").fill_null(0),
        SITES=pl.col("probes").fill_null(0),
    )
    ends = (
        calls.select("CHR", BP=position)
        for position in (pl.col("BP1"), pl.col("BP2"), pl.col("BP2") + 1)
    )
    markers = pl.concat(ends).unique()
    markers = markers.sort(cohort.chromosomes.get_indices(markers["CHR"]), "BP").select(
        "CHR", name=pl.format("p{}-{}", "CHR", "BP"), cM=0, BP="BP"
    )
    return {
        "calls.cnv": calls.write_csv(separator="\t"),
        "calls.fam": fam.write_csv(separator=" ", include_header=False),
        "calls.cnv.map": markers.write_csv(separator="\t", include_header=False),
    }


def _build_fam_table(cohort: Cohort, trait: str | None) -> pl.DataFrame:
    samples = cohort.samples

    def select_column(*names: str, default: pl.Expr) -> pl.Expr:
        matched_column = find_column(samples, *names)
        return pl.col(matched_column).fill_null(default) if matched_column else default

    phenotype = pl.lit("-9")
    if parsed := parse_optional_phenotype(samples, trait, cohort.encoding):
        phenotype = pl.lit(parsed.format_fam_values(samples))
    else:
        record_note("The .fam file has no phenotype. Specify a sample sheet column with --trait.")
    has_families = has_family_ids(samples)
    father, mother = (select_column(name, default=pl.lit("0")) for name in PARENT_COLUMNS)
    # PLINK resolves parents within a family, so a pedigree without FIDs gets a single FID.
    has_parents = samples.select(((father != "0") | (mother != "0")).any()).item()
    return samples.select(
        FID=pl.col("FID") if has_families else pl.lit("0") if has_parents else pl.col("sample"),
        IID="IID" if has_families else "sample",
        father=father,
        mother=mother,
        sex=parse_sex(samples).replace({"male": "1", "female": "2"}).fill_null("0"),
        phenotype=phenotype.fill_null("-9"),
    )
