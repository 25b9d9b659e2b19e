"""The public function `family`."""

from collections.abc import Sequence

from cnvstat.data.trait_encoding import TraitEncoding
from cnvstat.events import collect_events
from cnvstat.execution.results import Results
from cnvstat.io.calls.cohort import normalize_trait_levels
from cnvstat.io.intensities.measurements import read_measurements
from cnvstat.io.samples.pedigrees import read_pedigree
from cnvstat.methods.family.analysis import analyze_families
from cnvstat.methods.family.dataset import prepare_family_data
from cnvstat.options.family import FamilyOptions
from cnvstat.options.signature import takes_options
from cnvstat.options.sources import TableSource


@takes_options(FamilyOptions)
def family(measurements: TableSource | Sequence[TableSource], options: FamilyOptions) -> Results:
    """Call copy numbers and de novo events in families, and test them for association.

    `samples` must contain the pedigree: a .fam file, or a table with father and mother columns.

    Args:
        measurements: Tables with a row per well: IID, marker, and cn, log2ratio, or ct_target and
            ct_reference.

    Returns:
        The tables family (effects), copies (calls), parameters and draws; with `compare`, also
        comparisons.

    Raises:
        InputError: If a table or an option is invalid, the pedigree has a loop, or the trait is
            not binary.

    Example:
        >>> import cnvstat
        >>> study = cnvstat.simulate_families(families=10, sd=0.05)
        >>> tables = cnvstat.family(study.measurements, study.samples, max_sweeps=500)
        >>> tables["copies"]["copies"].equals(study.truth["copies"])
        True
    """
    with collect_events() as log:
        sheet, pedigree = read_pedigree(options.samples, options)
        wells = read_measurements(
            measurements, pedigree, options.calibrator, options.calibrator_copies, options.reference
        )
        case, control = map(normalize_trait_levels, (options.case, options.control))
        encoding = TraitEncoding(case, control, plink=sheet.plink)
        data = prepare_family_data(
            sheet.samples,
            pedigree,
            wells,
            options.trait,
            options.get_covariate_names() or (),
            encoding,
            options.categorical or (),
        )
        tables = analyze_families(data, options)
    return Results(tables, log.events)
