# Times SKAT on the matrices that benchmarks/set_tests.py writes: prints seconds and p for each.
suppressMessages(library(SKAT))
arguments <- commandArgs(trailingOnly = TRUE)
samples <- as.matrix(read.table(arguments[2]))
y <- samples[, 1]
X <- samples[, -1]
null <- SKAT_Null_Model(y ~ X, out_type = "D", Adjustment = FALSE)
for (path in arguments[-(1:2)]) {
  Z <- as.matrix(Matrix::readMM(path)) * 1
  flat <- rep(1, ncol(Z))
  seconds <- system.time(result <- suppressWarnings(
    if (arguments[1] == "robust") {
      SKATBinary_Robust(Z, null, method = "SKAT", weights = flat)
    } else {
      SKAT(Z, null, kernel = "linear", is_check_genotype = FALSE)
    }
  ))[["elapsed"]]
  cat(seconds, result$p.value, "\n")
}
