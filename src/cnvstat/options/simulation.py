"""The options of the simulators."""

from dataclasses import dataclass
from typing import Literal

from cnvstat.options.base import define_option
from cnvstat.options.execution import SeedOptions

RelatedDesign = Literal["biobank", "families", "herd"]


@dataclass(frozen=True, kw_only=True)
class CohortSimulationOptions(SeedOptions):
    """Write a simulated cohort with known effects, and its genes and gene sets."""

    people: int = define_option(4000, "The number of samples.")
    calls_per_person: float = define_option(2.5, "The mean number of calls per sample.")
    case_share: float = define_option(0.5, "The expected fraction of cases.")
    event_fraction: float | None = define_option(
        None, "Add a time to event, in the columns time and event, with this fraction of events."
    )
    effect: float = define_option(
        1, "A factor on the simulated log odds ratios; 0 gives a null study."
    )
    pedigree: RelatedDesign | None = define_option(
        None,
        "Relate the samples: 30% in small families, all in families of 4 to 11, or one herd of "
        "four generations. Calls are inherited, and the traits have a polygenic part.",
    )


@dataclass(frozen=True, kw_only=True)
class FamilySimulationOptions(SeedOptions):
    """Write simulated families and their wells, by default in the design of Wang et al. (2013)."""

    families: int = define_option(200, "The number of couples.")
    children: int = define_option(2, "The number of children of each couple.")
    min_affected: int = define_option(0, "Recruit only families with this many affected children.")
    markers: int = define_option(1, "The number of unlinked markers.")
    replicates: int = define_option(2, "The number of wells for each individual and marker.")
    loss_frequency: float = define_option(0, "The fraction of parental chromosomes with no copy.")
    gain_frequency: float = define_option(0.01, "The fraction with two copies.")
    de_novo_rate: float = define_option(
        0.005, "A child's probability of a de novo gain, and that of a de novo loss."
    )
    odds_ratio: float = define_option(1, "The effect of a variant at any marker.")
    sd: float = define_option(0.2, "The standard deviation of a well's noise.")
    scale: Literal["copies", "log2"] = define_option(
        "copies", "The scale of the noise, the offset and the outliers."
    )
    offset: float = define_option(0, "An error common to all wells.")
    person_sd: float = define_option(
        0, "The standard deviation of an error common to an individual's replicates."
    )
    outliers: float = define_option(0, "The fraction of wells with additional noise of SD 1.")


@dataclass(frozen=True, kw_only=True)
class ProbeSimulationOptions(SeedOptions):
    """Write simulated log2 ratios with associated regions, in the design of the DPtest paper."""

    cases: int = define_option(250, "The number of cases.")
    controls: int = define_option(250, "The number of controls.")
    probes: int = define_option(5000, "The number of probes, one every kilobase.")
    regions: int = define_option(5, "The number of associated regions.")
    case_frequency: float = define_option(0.5, "The probability that a case has a region's CNV.")
    control_frequency: float = define_option(0.2, "The same probability for a control.")
    shift: float = define_option(1, "The change in a carrier's log2 ratios.")
    length: int = define_option(20, "The number of probes in a CNV.")
    starts: int = define_option(
        1,
        "The number of adjacent probes at which a carrier's CNV may start. The paper's second "
        "model has 30, and a length of 30.",
    )


@dataclass(frozen=True, kw_only=True)
class TumourSimulationOptions(SeedOptions):
    """Write simulated tumour segments with a broad effect and two focal ones."""

    tumours: int = define_option(400, "The number of tumours.", minimum=20, maximum=100_000)
    effect: float = define_option(
        1,
        "A factor on the events' log odds ratios; 0 removes their effects.",
        minimum=-5,
        maximum=5,
    )
    instability_effect: float = define_option(
        0,
        "The log odds ratio per standard deviation of the fraction of the genome altered.",
        minimum=-5,
        maximum=5,
    )
