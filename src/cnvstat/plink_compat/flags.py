"""PLINK's flags. A field `cnv_max_kb` is the flag --cnv-max-kb."""

from dataclasses import dataclass
from pathlib import Path

from cnvstat.options.base import Options, define_option


@dataclass(frozen=True, kw_only=True)
class Flags(Options):
    """Run PLINK 1.07's CNV commands, with its flags and its output files."""

    cfile: str | None = define_option(None, "Read X.cnv, X.fam and X.cnv.map.")
    cnv_list: Path | str | None = define_option(
        None, "The calls: FID IID CHR BP1 BP2 TYPE SCORE SITES.", cli_type=Path
    )
    fam: Path | str | None = define_option(
        None, "The samples: FID IID father mother sex phenotype.", cli_type=Path
    )
    map: Path | str | None = define_option(None, "The markers: CHR name cM BP.", cli_type=Path)
    out: str = define_option("plink", "The prefix of the output files.")

    pheno: Path | str | None = define_option(
        None, "Replace the phenotypes by those of this file: FID IID values.", cli_type=Path
    )
    mpheno: int | None = define_option(None, "The number of the column of --pheno.")
    pheno_name: str | None = define_option(None, "The name of the column of --pheno.")
    one: bool = define_option(False, "Read phenotypes 0 and 1 as control and case.", cli_name="1")
    allow_no_sex: bool = define_option(False, "Keep the phenotypes of samples of unknown sex.")
    cnv_missing_phenotypes: bool = define_option(
        False, "Keep samples without a phenotype, as controls."
    )
    keep: Path | str | None = define_option(
        None, "Keep only these samples: FID IID.", cli_type=Path
    )
    remove: Path | str | None = define_option(
        None, "Exclude these samples: FID IID.", cli_type=Path
    )
    filter_males: bool = define_option(False, "Keep only males.")
    filter_females: bool = define_option(False, "Keep only females.")
    filter_cases: bool = define_option(False, "Keep only cases.")
    filter_controls: bool = define_option(False, "Keep only controls.")
    cnv_drop_no_segment: bool = define_option(
        False, "Exclude samples that have no call after all filters."
    )

    chr: str | None = define_option(None, "Keep the markers of one chromosome.")
    from_bp: int | None = define_option(None, "With --chr, keep the markers from this position.")
    to_bp: int | None = define_option(None, "With --chr, keep the markers up to this position.")
    from_kb: float | None = define_option(None, "--from-bp in kb.")
    to_kb: float | None = define_option(None, "--to-bp in kb.")
    from_mb: float | None = define_option(None, "--from-bp in Mb.")
    to_mb: float | None = define_option(None, "--to-bp in Mb.")

    cnv_del: bool = define_option(False, "Keep calls with at most 1 copy.")
    cnv_dup: bool = define_option(False, "Keep calls with at least 3 copies.")
    cnv_kb: float | None = define_option(None, "Keep calls at least this long.")
    cnv_max_kb: float | None = define_option(None, "Keep calls at most this long.")
    cnv_score: float | None = define_option(None, "Keep calls with at least this score.")
    cnv_max_score: float | None = define_option(None, "Keep calls with at most this score.")
    cnv_sites: int | None = define_option(None, "Keep calls with at least this many probes.")
    cnv_max_sites: int | None = define_option(None, "Keep calls with at most this many probes.")

    cnv_intersect: Path | str | None = define_option(
        None, "Keep calls that hit a range of this list: CHR start end name.", cli_type=Path
    )
    cnv_exclude: Path | str | None = define_option(
        None, "Keep calls that hit no range of this list.", cli_type=Path
    )
    cnv_count: Path | str | None = define_option(
        None, "Count the ranges of this list that each call hits.", cli_type=Path
    )
    cnv_count_baseline: Path | str | None = define_option(
        None, "Count those of a second list too, as GRICH2.", cli_type=Path
    )
    cnv_subset: Path | str | None = define_option(
        None, "Read only the ranges with these names.", cli_type=Path
    )
    cnv_border: int = define_option(0, "Extend each range by this many kb on both sides.")
    cnv_overlap: float | None = define_option(
        None, "A hit requires an overlap of this fraction of the call."
    )
    cnv_region_overlap: float | None = define_option(
        None, "A hit requires an overlap of this fraction of the range."
    )
    cnv_union_overlap: float | None = define_option(
        None, "A hit requires an overlap of this fraction of their union."
    )
    cnv_disrupt: bool = define_option(
        False, "A hit requires a breakpoint of the call inside the range."
    )

    cnv_freq_exclude_above: int | None = define_option(
        None, "Exclude calls at loci with more than this many calls."
    )
    cnv_freq_exclude_below: int | None = define_option(
        None, "Exclude calls at loci with fewer than this many calls."
    )
    cnv_freq_exclude_exact: int | None = define_option(
        None, "Exclude calls at loci with exactly this many calls."
    )
    cnv_freq_include_exact: int | None = define_option(
        None, "Keep calls at loci with exactly this many calls."
    )
    cnv_freq_method2: float | None = define_option(
        None,
        "Define a call's frequency as the number of calls that overlap this fraction of the union.",
    )
    cnv_unique: bool = define_option(
        False, "Exclude calls at loci with calls in both cases and controls."
    )

    cnv_make_map: bool = define_option(False, "Write the ends of the calls as a map.")
    cnv_write: bool = define_option(False, "Write the calls and samples that pass the filters.")
    with_phenotype: bool = define_option(False, "Add the phenotype to the calls written.")
    cnv_write_freq: bool = define_option(
        False, "Add the frequency by method 2 to the calls written."
    )
    cnv_report_regions: bool = define_option(False, "List the ranges that are hit.")
    cnv_verbose_report_regions: bool = define_option(
        False, "List the ranges that are hit, with their calls."
    )
    cnv_check_no_overlap: bool = define_option(
        False, "List the calls that overlap another of the same sample."
    )
    segment_group: bool = define_option(False, "List the pools of overlapping calls.")
    pool_size: int = define_option(2, "The smallest pool to list.")
    cnv_track: bool = define_option(False, "Write the calls as tracks for a genome browser.")

    mperm: int | None = define_option(
        None, "Test by this many permutations; by default, at each marker."
    )
    mperm_save: bool = define_option(False, "Write each permutation's largest statistic.")
    mperm_save_all: bool = define_option(False, "Write all statistics of each permutation.")
    within: Path | str | None = define_option(
        None, "Permute within these clusters: FID IID cluster.", cli_type=Path
    )
    family: bool = define_option(False, "Permute within families.")
    seed: int = define_option(
        0, "The seed of the permutations; 0 derives one from the current time."
    )
    cnv_indiv_perm: bool = define_option(False, "Test the burden of calls per sample.")
    cnv_test_window: float | None = define_option(
        None, "Count a call at markers up to this many kb away."
    )
    cnv_test_region: bool = define_option(False, "Test each range instead of each marker.")
    cnv_test_2sided: bool = define_option(False, "Test for an excess in controls too.")
    cnv_test_1sided: bool = define_option(
        False, "Test only for a higher quantitative trait in carriers."
    )

    cnv_enrichment_test: bool = define_option(
        False, "Regress the phenotype on the count of --cnv-count."
    )
    cnv_model: int | None = define_option(
        None,
        "Adjust for 0 nothing, 1 the number of calls, 2 their mean length, 3 their total "
        "length, or 4 (the default) their number and mean length.",
    )
    covar: Path | str | None = define_option(
        None, "Adjust the enrichment test for these covariates: FID IID values.", cli_type=Path
    )
    covar_name: str | None = define_option(
        None, "The columns of --covar by name, such as age,pc1-pc4."
    )
    covar_number: str | None = define_option(
        None, "The columns of --covar by number, such as 1,3-6."
    )
    sex: bool = define_option(False, "Adjust the enrichment test for sex.")
    vif: float = define_option(
        50, "The largest variance inflation factor of a valid enrichment model."
    )

    silent: bool = define_option(False, "Write the log only to its file.")
    noweb: bool = define_option(False, "Has no effect.")
    threads: int | None = define_option(
        None, "The number of threads. The default is one for each core."
    )

    def select_specified(self, *names: str) -> list[str]:
        """Return the fields in `names` that differ from their defaults."""
        return [name for name in names if getattr(self, name) != getattr(Flags, name)]


def format_flag(*names: str, separator: str = " and ") -> str:
    """Return the flags of the fields `names`, joined by `separator`."""
    return separator.join(
        "--1" if name == "one" else "--" + name.replace("_", "-") for name in names
    )
