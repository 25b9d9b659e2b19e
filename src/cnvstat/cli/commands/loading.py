"""The cohort of a command that takes call files."""

from cnvstat.api.cohort import Cohort, to_public_cohort
from cnvstat.api.quality import exclude_poor_arrays
from cnvstat.cli.context import CommandContext
from cnvstat.data.qc import exclude_by_comparison, repair_calls
from cnvstat.io.calls.cohort import read_cohort
from cnvstat.options.filters import FilterOptions, QcOptions
from cnvstat.options.inputs import ReadOptions
from cnvstat.options.model import ModelOptions


def load_cohort(context: CommandContext, qc: QcOptions | None = None) -> Cohort:
    """Read the calls, repair and filter them, and then judge samples by the calls that are left."""
    qc = qc or context.get_options(QcOptions)
    options = context.get_options(ReadOptions, sheet_columns=_list_column_references(context))
    cohort = to_public_cohort(read_cohort(context.paths, options))
    cohort = repair_calls(exclude_poor_arrays(cohort, qc), qc)
    return exclude_by_comparison(cohort.filter(**vars(context.get_options(FilterOptions))), qc)


def _list_column_references(context: CommandContext) -> list[str] | None:
    """Return the text of all of a test's options, any of which may name sample-sheet columns."""
    if not issubclass(context.options_class, ModelOptions) or not context.values.get("trait"):
        return None
    groups = (value if isinstance(value, tuple) else [value] for value in context.values.values())
    texts = [v.replace("{trait}", "*") for group in groups for v in group if isinstance(v, str)]
    return [*texts, *(part for text in texts for part in text.split(","))]
