"""The simulators."""

from cnvstat.api.cohort import Cohort, to_public_cohort
from cnvstat.options.signature import takes_options
from cnvstat.options.simulation import (
    CohortSimulationOptions,
    FamilySimulationOptions,
    ProbeSimulationOptions,
    TumourSimulationOptions,
)
from cnvstat.simulation.cohort import Simulation, simulate_cohort
from cnvstat.simulation.families import FamilySimulation, simulate_family_study
from cnvstat.simulation.probes import SimulatedProbes, simulate_probe_study
from cnvstat.simulation.tumours import TumourSimulation, simulate_tumour_study


@takes_options(CohortSimulationOptions)
def simulate(options: CohortSimulationOptions) -> Simulation[Cohort]:
    """Simulate calls, genes, gene sets and two traits: `phenotype` (binary) and `measurement`.

    Both traits depend on sex, on a batch that also has more calls, on two recurrent loci and on
    two gene sets. `event_fraction` adds a time to event, whose hazard ratios equal the odds ratios.

    Returns:
        The `cohort`, `genes` and `sets`, and `planted`, a table of the true effects.

    Raises:
        InputError: If an option is out of range.

    Example:
        >>> cnvstat.simulate(people=100).cohort.samples.columns
        ['sample', 'sex', 'batch', 'phenotype', 'measurement']
    """
    study = simulate_cohort(options)
    return Simulation(to_public_cohort(study.cohort), study.genes, study.sets, study.planted)


@takes_options(FamilySimulationOptions)
def simulate_families(options: FamilySimulationOptions) -> FamilySimulation:
    """Simulate parents and children, their status, and copy-number measurements in wells.

    Returns:
        The `measurements` and `samples` that `family` takes, and the `truth`.

    Raises:
        InputError: If an option is out of range.

    Example:
        >>> len(cnvstat.simulate_families(families=10, children=1).samples)
        30
    """
    return simulate_family_study(options)


@takes_options(ProbeSimulationOptions)
def simulate_probes(options: ProbeSimulationOptions) -> SimulatedProbes:
    """Simulate log2 ratios on one chromosome, with a probe every kilobase.

    Returns:
        The `ratios` and `samples` that `dptest` takes, and `planted`, the associated regions.

    Raises:
        InputError: If an option is out of range.

    Example:
        >>> len(cnvstat.simulate_probes(cases=10, controls=10, probes=300, regions=2).planted)
        2
    """
    return simulate_probe_study(options)


@takes_options(TumourSimulationOptions)
def simulate_tumours(options: TumourSimulationOptions) -> TumourSimulation:
    """Simulate tumours that differ in instability and purity, and three traits.

    The traits are `phenotype` (binary), `measurement`, and `os_months` with `os_status`. They
    depend on a gain of 8q, an amplification and a homozygous deletion.

    Returns:
        The `segments` and `samples` that `read` takes, and `planted`, a table of the true effects.

    Raises:
        InputError: If an option is out of range.

    Example:
        >>> study = cnvstat.simulate_tumours(tumours=20)
        >>> cnvstat.read(study.segments, study.samples).is_tumour_segments
        True
    """
    return simulate_tumour_study(options)
