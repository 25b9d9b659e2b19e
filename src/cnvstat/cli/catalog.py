"""The list of commands."""

from functools import partial

from cnvstat.cli.command import Command
from cnvstat.options.analyze import AnalyzeOptions, DemoOptions
from cnvstat.options.burden import BurdenOptions
from cnvstat.options.dptest import DptestOptions
from cnvstat.options.execution import TableFormatOptions
from cnvstat.options.family import FamilyOptions
from cnvstat.options.filters import FilterOptions, QcOptions
from cnvstat.options.finemap import FinemapOptions
from cnvstat.options.gene_sets import EnrichOptions, OmnibusOptions
from cnvstat.options.inputs import ReadOptions
from cnvstat.options.kernels import CcretOptions, CkatOptions, ConcurOptions
from cnvstat.options.known_loci import LociOptions
from cnvstat.options.scan import ScanOptions, ScanOutputOptions
from cnvstat.options.simulation import (
    CohortSimulationOptions,
    FamilySimulationOptions,
    ProbeSimulationOptions,
    TumourSimulationOptions,
)
from cnvstat.options.tools import ExportOptions, MetaOptions, PlotOptions
from cnvstat.options.trios import TrioOptions

_COHORT_CLASSES = ReadOptions, FilterOptions, QcOptions
_make_cohort_command = partial(
    Command,
    extra_classes=_COHORT_CLASSES,
    inputs=("calls", "Call files, directories of them, or files that list them."),
)
_TEST_CLASSES = TableFormatOptions, *_COHORT_CLASSES
_make_test_command = partial(_make_cohort_command, extra_classes=_TEST_CLASSES)
_TABLE_HANDLER = "association:run_table_test"
_SET_EXAMPLE = "calls.cnv --max-freq 0.01 --genes hg38 --sets sets.gmt"

COMMAND_GROUPS = {
    "Whole analyses": [
        _make_test_command(
            "analyze",
            AnalyzeOptions,
            "association:run_analyze",
            "calls.cnv --samples sheet.csv --trait asd --genes hg38 --sets sets.gmt",
        ),
        Command("demo", DemoOptions, "association:run_demo", "--out demo"),
    ],
    "Single tests": [
        _make_test_command(
            "burden",
            BurdenOptions,
            "association:run_burden",
            "calls.cnv --max-freq 0.01 --min-kb 100",
        ),
        _make_test_command(
            "ccret", CcretOptions, _TABLE_HANDLER, f"{_SET_EXAMPLE} --feature genes"
        ),
        _make_test_command(
            "ckat", CkatOptions, _TABLE_HANDLER, "calls.cnv --regions chr16:29,500,000-30,200,000"
        ),
        _make_test_command("concur", ConcurOptions, _TABLE_HANDLER, "calls.cnv --by chromosome"),
        _make_test_command("enrich", EnrichOptions, "association:run_enrich", _SET_EXAMPLE),
        _make_test_command(
            "finemap", FinemapOptions, "association:run_finemap", "calls.cnv --genes hg38"
        ),
        _make_test_command(
            "loci", LociOptions, "association:run_loci", "calls.cnv --build hg19 --prevalence 0.01"
        ),
        _make_test_command("omnibus", OmnibusOptions, _TABLE_HANDLER, _SET_EXAMPLE),
        _make_test_command(
            "scan",
            ScanOptions,
            "association:run_scan",
            "calls.cnv --samples sheet.csv --trait 'icd_*' --genes hg38",
            extra_classes=(ScanOutputOptions, *_TEST_CLASSES),
        ),
    ],
    "Other designs": [
        _make_cohort_command(
            "trios", TrioOptions, "trios:run_trios", "calls.rawcnv --samples trios.fam --genes hg38"
        ),
        Command(
            "family",
            FamilyOptions,
            "family:run_family",
            "measurements.tsv --samples families.fam",
            inputs=(
                "measurements",
                "Tables with a row per well: IID, marker, and cn, log2ratio, or ct_target and "
                "ct_reference.",
            ),
        ),
        Command(
            "dptest",
            DptestOptions,
            "dptest:run_dptest",
            "log2ratios.tsv --samples sheet.csv --trait ER",
            inputs=(
                "ratios",
                "Log2 ratios: probe-by-sample matrices (text or Parquet), PennCNV signal files, "
                "GenomeStudio final reports, CNVkit .cnr files or SEG files; or directories or "
                "lists of them.",
            ),
        ),
        Command(
            "meta",
            MetaOptions,
            "meta:run_meta",
            "first/scan.tsv second/scan.tsv",
            inputs=("tables", "Each study's scan.tsv, enrich.tsv or burden.tsv."),
        ),
    ],
    "Tools": [
        _make_cohort_command(
            "convert", ExportOptions, "convert:run_convert", "calls.vcf.gz --min-kb 50 --to plink"
        ),
        _make_cohort_command(
            "plot", PlotOptions, "plot:run_plot", "calls.cnv --genes hg38 --region NRXN1"
        ),
        Command(
            "simulate",
            CohortSimulationOptions,
            "simulate:run_cohort_simulation",
            "--people 10000 --case-share 0.1 --out sim",
        ),
        Command(
            "simulate cohort",
            CohortSimulationOptions,
            "simulate:run_cohort_simulation",
            "--out sim",
        ),
        Command(
            "simulate families",
            FamilySimulationOptions,
            "simulate:run_family_simulation",
            "--out sim",
        ),
        Command(
            "simulate probes", ProbeSimulationOptions, "simulate:run_probe_simulation", "--out sim"
        ),
        Command(
            "simulate tumours",
            TumourSimulationOptions,
            "simulate:run_tumour_simulation",
            "--out sim",
        ),
    ],
}
