"""The columns of the study table that describe relatedness and genomic inflation."""

import polars as pl

from cnvstat.data.analysis_data import AnalysisData
from cnvstat.methods.scan.inflation import estimate_inflation
from cnvstat.models.fitting import fit_null_model
from cnvstat.models.related_fitting import get_trait_fit


def add_structure_columns(
    study: pl.DataFrame, data: AnalysisData, scan: pl.DataFrame
) -> pl.DataFrame:
    """Add the source and variance of the random effect, and the inflation of `scan`, if known."""
    values: dict[str, str | float | bool] = {}
    if data.structure is not None:
        fit_null_model(data)
        fit = get_trait_fit(data)
        values |= {"relatives": data.structure.source, "collapsed": fit.is_collapsed}
        if not fit.is_collapsed or fit.ratio:
            values["variance_component"] = fit.ratio
    # A tumour's broad events make most loci truly associated, or none.
    if not data.source.is_tumour_segments and (inflation := estimate_inflation(scan)):
        values |= {"inflation_factor": inflation.factor, "inflation_limit": inflation.limit}
    return study.with_columns(pl.lit(value).alias(name) for name, value in values.items())
