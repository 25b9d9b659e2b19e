"""A shortcut for power studies, which need only know on which side of 0.05 a p-value lies."""

import numpy as np
from scipy import sparse

from cnvstat.stats.quadratic import build_quadratic_form


def compute_kernel_p(null, factor, seed):
    """Return the calibrated p-value, or 1e-300 if Q is 5 standard deviations above its mean."""
    form = build_quadratic_form(null, factor)
    rows, columns = (sparse.diags_array(abs(v) ** 0.5) for v in (form.variance, factor.weights))
    scaled = rows @ form.factor.matrix @ columns
    scaled = scaled.toarray() if scaled.nnz > 20 * scaled.shape[0] else scaled
    # Omitting the projection overstates the standard deviation, so the shortcut is conservative.
    sd = np.sqrt(2 * ((scaled.T @ scaled) ** 2).sum())
    if form.observed > form.variance @ form.diagonal + 5 * sd:
        return 1e-300
    result = null.test_kernel(factor, seed)
    return result.p if result else np.nan
