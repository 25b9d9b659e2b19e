"""How often a scan of null data has any p_fwer at or below 0.05.

python -m validation.scan_error
"""

import numpy as np

from cnvstat.methods.scan.family_wise import (
    compute_family_wise_p,
    compute_standard_statistics,
    draw_null_maxima,
)
from cnvstat.parallel import parallel_map
from validation.null_study import NullStudy
from validation.reporting import print_table
from validation.script import make_parser, run_script

# The trait, whether a batch affects both it and the call rate, and the sample count.
CELLS = [
    ("1:1", False, 2000),
    ("1:1", True, 2000),
    ("1:99", False, 10_000),
    ("1:99", True, 10_000),
    ("log-normal", True, 2000),
]


def compute_min_p(model, matrix, seed):
    standardized = compute_standard_statistics(model, matrix, model.compute_scores(matrix).z)
    # With 59 draws, p_fwer = 0.05 is attainable, so the test is not conservative by rounding.
    maxima = draw_null_maxima(model, lambda f: [f(slice(None), matrix)], standardized, 59, seed, 1)
    return compute_family_wise_p(standardized[:, 0], maxima).min()


def estimate_family_wise_error(trait, batch, sample_count, scan_count=2000):
    study = NullStudy(trait, batch, sample_count, has_batches=True)
    matrix = study.build_scan_regressors()
    smallest = [compute_min_p(study.draw_trait(k)(None), matrix, k) for k in range(scan_count)]
    return matrix.shape[1], np.mean(np.array(smallest) <= 0.05)


def main(arguments=None):
    smoke = make_parser(__doc__).parse_args(arguments).smoke
    cells = [("1:1", True, 300, 2)] if smoke else CELLS
    results = parallel_map(lambda cell: estimate_family_wise_error(*cell), cells, None, "Cells")
    print_table(
        {
            "trait": trait,
            "batch": "yes" if batch else "no",
            "samples": f"{sample_count:,}",
            "distinct tests": f"{tests:,}",
            "family-wise error": f"{error:.1%}",
        }
        for (trait, batch, sample_count, *_), (tests, error) in zip(cells, results, strict=True)
    )


if __name__ == "__main__":
    run_script(main)
