# Exhaustive best subsets of 30 columns, from leaps. Run: Rscript leaps.R > leaps.json
suppressMessages({library(leaps); library(jsonlite)})
set.seed(1)
n <- 60
design <- function(rho, beta) {
  x <- round(100 * (sqrt(1 - rho) * matrix(rnorm(n * 30), n) + sqrt(rho) * rnorm(n)))
  y <- round(drop(x %*% beta) + 100 * rnorm(n))
  best <- summary(regsubsets(x, y, nvmax = 30, method = "exhaustive"))
  subsets <- lapply(1:30, function(size) I(unname(which(best$which[size, -1])) - 1))
  list(x = x, y = y, rss = best$rss, subsets = subsets)
}
cases <- list(noise = design(0, rep(0, 30)),
              correlated = design(0.9, c(1:6, rep(0, 24))),
              dense = design(0.5, rnorm(30) / 3))
cat(toJSON(list(leaps = unbox(as.character(packageVersion("leaps"))), cases = cases), digits = NA), "\n", sep = "")
