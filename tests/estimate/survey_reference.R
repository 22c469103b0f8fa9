# Prints survey_values.csv from the files that surveys.py writes. Made with survey 4.1-1.
suppressMessages(library(survey))
folder <- commandArgs(TRUE)[1]
cat("shape,fpc,target,estimate,se\n")

for (shape in c("simple", "stratified", "clustered")) for (fpc in c(FALSE, TRUE)) {
  everyone <- read.csv(file.path(folder, paste0(shape, ".csv")))
  design_of <- function(weights) svydesign(
    ids = if (shape == "clustered") ~district else ~1,
    strata = if (shape == "stratified") ~kind,
    weights = weights, fpc = if (fpc) ~fpc, data = everyone[everyone$chosen == 1, ]
  )
  design <- design_of(~weight)
  emit <- function(target, fit, estimate = coef(fit), se = SE(fit)) cat(sprintf(
    "%s,%s,%s,%.15e,%.15e\n", shape, tolower(fpc), target, estimate, unlist(se)
  ), sep = "")
  regress <- function(formula, family) {
    fit <- function(...) do.call(svyglm, list(formula, design, family = family, epsilon = 1e-13, ...))
    # The sandwich uses the working weights of the last step but one, so start at the solution.
    fit(start = coef(fit()))
  }

  emit("mean", svymean(~y, design))
  emit("total", svytotal(~y, design))
  emit("classes", svymean(~kind, design))
  emit("mean by", svyby(~y, ~kind, design, svymean))
  emit("total by", svyby(~y, ~flag, design, svytotal))
  emit("mean where", svymean(~y, subset(design, part == 1)))
  emit("total where", svytotal(~y, subset(design, part == 1)))
  emit("ratio", svyratio(~y, ~before, design))
  emit("quantile", svyquantile(~y, design, c(0.123, 0.512, 0.876), qrule = "math"), se = NaN)
  emit("gaussian", regress(y ~ x + kind, gaussian()))
  emit("binomial", regress(flag ~ x, quasibinomial()))
  emit("poisson", regress(events ~ x + kind, quasipoisson()))
  emit("paired", svycontrast(svymean(~y + before, design), c(1, -1)))
  emit("between", svycontrast(svyby(~y, ~flag, design, svymean, covmat = TRUE), c(1, -1)))
  if (fpc) {
    totals <- colSums(model.matrix(~before, everyone))
    calibrated <- calibrate(design_of(NULL), ~before, totals)
    emit("calibrated mean", svymean(~y, calibrated))
    emit("calibrated total", svytotal(~y, calibrated))
  }
}
