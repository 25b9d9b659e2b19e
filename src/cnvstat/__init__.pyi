from .api.analyze import analyze, demo
from .api.association import (
    burden,
    ccret,
    ckat,
    concur,
    each_trait,
    enrich,
    finemap,
    loci,
    omnibus,
    run_test,
    scan,
)
from .api.cohort import Cohort, read
from .api.convert import convert, qc_table
from .api.dptest import dptest
from .api.family import family
from .api.figures import plot, write_report
from .api.meta import meta
from .api.simulation import simulate, simulate_families, simulate_probes, simulate_tumours
from .api.tables import cnvprop, signals
from .api.trios import trios
from .errors import CnvstatError, InputError
from .execution.results import Results, TraitFailureError
from .io.annotations.gene_sets import read_sets
from .io.annotations.genes import read_genes
from .io.annotations.regions import read_regions
from .plink_compat.run import plink
from .report.plots.family import plot_measurements, plot_posterior, plot_trace
from .report.plots.forest import plot_burden_classes, plot_loci
from .report.plots.frequency import plot_frequency
from .report.plots.genome import plot_manhattan, plot_qq
from .report.plots.locus import plot_locus
from .report.plots.overview import plot_burden, plot_call_rates, plot_call_sizes, plot_sets
from .report.plots.probes import plot_heatmap, plot_track
from .report.plots.survival import plot_survival
from .version import __version__

__all__ = [
    "CnvstatError",
    "Cohort",
    "InputError",
    "Results",
    "TraitFailureError",
    "__version__",
    "analyze",
    "burden",
    "ccret",
    "ckat",
    "cnvprop",
    "concur",
    "convert",
    "demo",
    "dptest",
    "each_trait",
    "enrich",
    "family",
    "finemap",
    "loci",
    "meta",
    "omnibus",
    "plink",
    "plot",
    "plot_burden",
    "plot_burden_classes",
    "plot_call_rates",
    "plot_call_sizes",
    "plot_frequency",
    "plot_heatmap",
    "plot_loci",
    "plot_locus",
    "plot_manhattan",
    "plot_measurements",
    "plot_posterior",
    "plot_qq",
    "plot_sets",
    "plot_survival",
    "plot_trace",
    "plot_track",
    "qc_table",
    "read",
    "read_genes",
    "read_regions",
    "read_sets",
    "run_test",
    "scan",
    "signals",
    "simulate",
    "simulate_families",
    "simulate_probes",
    "simulate_tumours",
    "trios",
    "write_report",
]
