"""What the report says about related samples and about unexplained structure."""

from typing import Any

from cnvstat.methods.scan.inflation import Inflation

MIXED_MODEL_REFERENCE = "Chen H, et al. (2016). Am J Hum Genet 98:653."


def describe_relatedness(study: dict[str, Any]) -> list[str]:
    """Return the methods' sentences about the row `study` of the study table."""
    sentences = []
    if study.get("collapsed"):
        sentences.append(
            f"The trait was constant within the groups of samples from {study['relatives']}, so "
            "each group entered the tests once, with the mean genotype of its samples."
        )
    if (ratio := study.get("variance_component")) is not None:
        sentences.append(
            f"Relatedness from {study['relatives']} was modelled by a random effect (Chen et al. "
            f"2016), whose variance component was {ratio:.3g}, and each test used its exact score "
            "variance."
        )
    if (factor := study.get("inflation_factor")) is not None:
        sentences.append(f"The genomic inflation factor of the scan was {factor:.2f}.")
    return sentences


def list_inflation_cautions(study: dict[str, Any]) -> list[str]:
    """Return a finding if the scan's inflation factor exceeds its limit."""
    if study.get("inflation_factor") is None:
        return []
    excess = Inflation(study["inflation_factor"], study["inflation_limit"]).describe_excess()
    return [] if excess is None else [f"Caution: {excess}"]
