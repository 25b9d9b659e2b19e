"""Resolution of the option `offset`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.data.cohort import Cohort
from cnvstat.data.columns import find_column
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import LocusSpec
from cnvstat.data.model_spec import ModelSpec
from cnvstat.data.predictions import Prediction, remove_tagged_effects
from cnvstat.errors import InputError
from cnvstat.events import Choice, record_event
from cnvstat.formatting import format_count, format_values
from cnvstat.io.samples.predictions import read_predictions


def add_offset(
    spec: ModelSpec, cohort: Cohort, traits: Sequence[str], offset: str | Path
) -> ModelSpec:
    """Return `spec` with the column `offset`, or with the predictions in the file `offset`."""
    if isinstance(offset, str) and ("{trait}" in offset or find_column(cohort.samples, offset)):
        return replace(spec, offset=offset)
    if not Path(offset).exists():
        raise InputError(
            f"--offset {offset} is neither a file nor one of the sample sheet's columns: "
            f"{format_values(cohort.samples.columns[1:], 30)}."
        )
    if not (predictions := read_predictions(Path(offset), traits, cohort.samples)):
        raise InputError(f"{offset} has no predictions named {format_values(traits)}.")
    if any(prediction.by_chromosome for prediction in predictions.values()):
        predictions = _prepare_chromosome_predictions(predictions, cohort)
    return replace(spec, offset=predictions)


def _prepare_chromosome_predictions(
    predictions: dict[str, Prediction], cohort: Cohort
) -> dict[str, Prediction]:
    """Name the chromosomes as the calls do, and remove tagged CNVs from the genome-wide sums."""
    genotypes, names = (
        LocusGenotypes.from_spec(cohort, LocusSpec("cluster")),
        cohort.chromosomes.names,
    )
    carriers = sparse.hstack([genotypes.build_matrix("del"), genotypes.build_matrix("dup")], "csc")
    indices = np.tile(genotypes.loci.parts.chromosome, 2)
    columns = {name: np.flatnonzero(indices == index) for index, name in enumerate(names)}
    prepared = {}
    for trait, prediction in predictions.items():
        labels = pl.Series(list(prediction.by_chromosome), dtype=pl.String)
        pairs = zip(
            cohort.chromosomes.get_indices(labels), prediction.by_chromosome.values(), strict=True
        )
        by_name = {names[index]: values for index, values in pairs if index < len(names)}
        prediction = replace(prediction, by_chromosome=by_name)
        prepared[trait], tagged_count = remove_tagged_effects(prediction, carriers, columns)
        message = (
            f"Offset of {trait}: a test on one chromosome uses the prediction that omits it. Other "
            f"tests use the genome-wide prediction, adjusted for "
            f"{format_count(tagged_count, 'CNV')} that its SNPs tag."
        )
        record_event(Choice("tagged_cnvs", tagged_count, message, trait))
    return prepared
