# Prints the standard errors in test_bootstrap.py: Rscript tests/bootstrap/survey_reference.R
suppressMessages(library(survey))
i <- 0:599
d <- data.frame(h = i %% 8, g = i %% 3, w = 1 + i %% 5)
d$c <- (i %/% 8) %% (2 + d$h %% 4)
d$y <- (i * i) %% 17 + 3 * ((d$h * 7 + d$c * 5) %% 4)
d$x <- 5 + (i * 11) %% 7
design <- svydesign(ids = ~c, strata = ~h, weights = ~w, data = d, nest = TRUE)
options(digits = 10)
print(svytotal(~y, design))
print(c(coef(svymean(~y, design)), SE(svymean(~y, design))))
print(svyratio(~y, ~x, design))
print(svyby(~y, ~g, design, svytotal))
