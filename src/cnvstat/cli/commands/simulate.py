"""The handlers of `simulate` and its subcommands."""

from cnvstat.cli.context import CommandContext
from cnvstat.io.writers.cohort_exports import build_export_files
from cnvstat.io.writers.files import Content
from cnvstat.options.simulation import (
    CohortSimulationOptions,
    FamilySimulationOptions,
    ProbeSimulationOptions,
    TumourSimulationOptions,
)
from cnvstat.simulation.cohort import simulate_cohort
from cnvstat.simulation.families import simulate_family_study
from cnvstat.simulation.probes import simulate_probe_study
from cnvstat.simulation.tumours import simulate_tumour_study


def run_cohort_simulation(context: CommandContext) -> None:
    study = simulate_cohort(context.get_options(CohortSimulationOptions))
    names = study.genes.names.gather(study.genes.table["gene"])
    genes = study.genes.table.select("chrom", "start", "end", gene=names)
    sets = ("\t".join([name, "simulated", *members]) for name, members in study.sets.items())
    files: dict[str, Content] = {
        **build_export_files(study.cohort, "table"),
        "genes.txt": genes.write_csv(separator=" ", include_header=False),
        "sets.gmt": "\n".join(sets) + "\n",
        "planted.tsv": study.planted,
    }
    context.write_output(files, study.planted)


def run_family_simulation(context: CommandContext) -> None:
    study = simulate_family_study(context.get_options(FamilySimulationOptions))
    files: dict[str, Content] = {
        "measurements.tsv": study.measurements,
        "families.fam": study.samples.write_csv(separator=" ", include_header=False),
        "truth.tsv": study.truth,
    }
    context.write_output(files, study.truth.filter(study.truth["de_novo"] != 0))


def run_probe_simulation(context: CommandContext) -> None:
    study = simulate_probe_study(context.get_options(ProbeSimulationOptions))
    files = {"log2ratios.tsv": study.ratios, "samples.tsv": study.samples}
    context.write_output({**files, "planted.tsv": study.planted}, study.planted)


def run_tumour_simulation(context: CommandContext) -> None:
    study = simulate_tumour_study(context.get_options(TumourSimulationOptions))
    files: dict[str, Content] = {
        "tumours.seg": study.segments.write_csv(separator="\t"),
        "samples.tsv": study.samples,
        "planted.tsv": study.planted,
    }
    context.write_output(files, study.planted)
