"""The subtitle and the methods paragraph of an analysis."""

from cnvstat.formatting import format_count, join_with_and
from cnvstat.report.effect_scale import find_effect_scale
from cnvstat.report.findings import FamilyResult, Tables
from cnvstat.report.findings_text import Row
from cnvstat.report.provenance import describe_model_choices, describe_quality_control
from cnvstat.report.relatedness import MIXED_MODEL_REFERENCE, describe_relatedness
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

_REFERENCES = {
    "ccret": "Tzeng JY, et al. (2015). PLoS Genet 11:e1005403.",
    "ckat": "Zhan X, et al. (2016). Bioinformatics.",
    "concur": "Brucker A, et al. (2020). PLoS Comput Biol.",
    "enrich": "Raychaudhuri S, et al. (2010). PLoS Genet 6:e1001097.",
    "finemap": "Wang G, et al. (2020). J R Stat Soc B 82:1273.",
    "loci": "Rehm HL, et al. (2015). N Engl J Med 372:2235.",
    "omnibus": "Liu Y, Xie J (2020). J Am Stat Assoc 115:393.",
}
# The name and the reference of each penalized estimator, by `beta_method`.
_ESTIMATORS = {
    "log_f": (
        "a log-F(1,1) prior (Greenland and Mansournia 2015)",
        "Greenland S, Mansournia MA (2015). Stat Med 34:3133.",
    ),
    "firth": ("Firth's (1993) penalty", "Firth D (1993). Biometrika 80:27."),
}
_SCAN_MODELS = {
    "del": "deletions",
    "dup": "duplications",
    "any": "either type",
    "mirror": "an additive effect of copy number",
    "dosage": "dosage",
    "amp": "high-level amplifications",
    "homdel": "homozygous deletions",
    "recessive": "the loss of every copy",
    **dict.fromkeys(("rare_del", "rare_dup", "rare_any"), "rare calls beside a common CNV"),
}


def describe_cohort(study: Row) -> str:
    samples = format_count(study["people"], "sample")
    if study["cases"] is not None:
        controls = study["people"] - study["cases"]
        samples = f"{format_count(study['cases'], 'case')} and {format_count(controls, 'control')}"
    if study.get("events") is not None:
        samples += f" ({format_count(study['events'], 'event')})"
    if study["calls"] is None:
        return samples
    return f"{samples}, with {format_count(study['calls'], 'call')}"


def describe_methods(
    tables: Tables, results: dict[str, FamilyResult], trait_count: float
) -> tuple[str, list[str]]:
    """Return the methods paragraph and its references."""
    study = tables["study"].row(0, named=True)
    scale, covariates = find_effect_scale(tables["burden"]), study["covariates"]
    call_types = _list_tested_types(tables)
    type_names = join_with_and(_SCAN_MODELS[name] for name in call_types) or "calls"
    sentences = [
        *describe_quality_control(tables["qc"], study),
        f"After quality control there were {describe_cohort(study)}.",
        f"The trait was modelled by {scale.model_name}, "
        + (f"adjusting for {covariates}." if covariates else "without covariates."),
    ]
    sentences += describe_model_choices(study)
    if study.get("relatives") is None:
        sentences.append("Samples were treated as independent.")
    sentences += describe_relatedness(study)
    if study.get("transform") == "rank_normal":
        sentences.append(
            "The trait was replaced by the normal quantiles of its ranks, so effects are in "
            "standard deviations."
        )
    if study["max_carriers"] is not None:
        count = "" if study["rare_calls"] is None else f"{study['rare_calls']:,} "
        sentences.append(
            f"The burden, kernel and set tests used the {count}rare calls: those less than "
            f"half covered by bases where over {study['max_carriers']:,} samples had a call of "
            "their type."
        )
    sentences += [
        "Burden was tested by score tests with saddlepoint p-values.",
        f"The genome was tested with CCRET on {study['ccret_loci']}s (Tzeng et al. 2015) and with "
        "CONCUR (Brucker et al. 2020), and each chromosome with CKAT (Zhan et al. 2016).",
        "Their p-values come from simulation under the fitted null model wherever the chi-square "
        "mixture was not accurate.",
    ]
    if "omnibus" in tables:
        parts = [
            _SCAN_MODELS[name]
            for name in ("del", "dup")
            if tables["omnibus"][f"p_enrich_{name}"].count()
        ]
        sentences.append(
            "Gene sets were tested for enrichment (Raychaudhuri et al. 2010) in "
            f"{join_with_and(['all calls', *parts])}, and with CCRET"
            + (", adjusting for the number and mean length of calls" * study["background"])
            + "; the p-values were combined by a Cauchy combination (Liu and Xie 2020), in which "
            "CCRET had three times the weight of each enrichment test."
        )
        if "competitive" in tables["omnibus"]["set_null"]:
            sentences.append(
                "The null was competitive: each p-value was the larger of those from the test "
                "adjusted for all genes hit, and from rotating the set along the genome. A set "
                "that was not significant without its leading locus was attributed to that locus."
            )
    if "loci" in tables:
        sentences.append(
            f"{type_names.capitalize()} that covered at least half of a recurrent region of "
            "ClinGen (Rehm et al. 2015) were tested at the region that they matched best."
        )
    scan = tables["scan"]
    tested = {*scan["model"].unique(), *call_types}
    if len(call_types) == 1:
        tested.discard("any")
    models = dict.fromkeys(name for model, name in _SCAN_MODELS.items() if model in tested)
    estimators = [names for method, names in _ESTIMATORS.items() if method in scan["beta_method"]]
    sentences += [
        f"The scan tested each {study['scan_loci']} for {join_with_and(models)}.",
        *_describe_tumour_scan(tables),
        *(f"Its effects were estimated with {name}." for name, _ in estimators),
        f"Family-wise p-values are from the maximum statistic in {study['replicates']:,} draws "
        "from the null model, or Bonferroni's if smaller."
        if study["replicates"]
        else "Family-wise p-values are Bonferroni's.",
        *["Signals were fine-mapped by the sum of single effects (Wang et al. 2020)."]
        * ("finemap" in tables),
        "The three kernel tests of the genome were corrected by Bonferroni's method, and other "
        "families of tests by Benjamini and Hochberg's.",
        describe_error_budget(results, trait_count),
    ]
    references = [reference for name, reference in _REFERENCES.items() if name in tables]
    references += [MIXED_MODEL_REFERENCE] * (study.get("variance_component") is not None)
    return " ".join(sentences), sorted([*references, *(reference for _, reference in estimators)])


def _list_tested_types(tables: Tables) -> list[str]:
    """Return those of "del" and "dup" that have a p-value in the scan or the burden tests."""
    tested = {
        model
        for name in ("scan", "burden")
        for model in tables[name].drop_nulls("p")["model"].unique()
    }
    return [name for name in ("del", "dup") if name in tested]


def _describe_tumour_scan(tables: Tables) -> list[str]:
    if "p_given_arm" not in tables["scan"]:
        return []
    sentences = ["Each locus was also tested given the median copy number of its chromosome arm."]
    if "adjusted_for" in tables["scan"]:
        sentences.append(
            "The scan was adjusted for the fractions of the genome that were lost and "
            "gained, because the fraction of the genome altered was associated with the trait."
        )
    return sentences


def describe_error_budget(results: dict[str, FamilyResult], trait_count: float) -> str:
    """State the threshold that each family's corrected p-values must meet."""
    traits = f" and the traits, whose effective number is {trait_count:,.1f}" * (trait_count > 1)
    levels = join_with_and(f"{r.level:.2g} for {r.family.title}" for r in results.values())
    return (
        f"One error rate of {SIGNIFICANCE_LEVEL:.0%} was divided among the families of tests"
        f"{traits}: a finding required a corrected p-value of at most {levels}. Other results "
        f"with a corrected p-value of at most {SIGNIFICANCE_LEVEL} are suggestive."
    )
