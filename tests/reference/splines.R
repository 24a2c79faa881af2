# Writes splines.json: R's poly, ns and bs on 25 points, and on new points inside and outside
# their range. Run from this folder: Rscript splines.R
library(splines)

set.seed(1)
x <- round(c(rexp(22, 0.1), 5, 5, 5), 2)
new <- c(-12, min(x) - 0.5, min(x), 3.3, 17, max(x), max(x) + 0.5, 95)

# Named by the same term in gareg's spelling.
bases <- list(
  "poly(x)" = poly(x),
  "poly(x, 2)" = poly(x, 2),
  "poly(x, degree=6)" = poly(x, degree = 6),
  "poly(x, 3, raw=TRUE)" = poly(x, 3, raw = TRUE),
  "ns(x)" = ns(x),
  "ns(x, 2)" = ns(x, 2),
  "ns(x, df=6)" = ns(x, df = 6),
  "ns(x, 4, include_intercept=True)" = ns(x, 4, intercept = TRUE),
  "ns(x, knots=c(4, 12))" = ns(x, knots = c(4, 12)),
  "ns(x, 3, lower_bound=2, upper_bound=20)" = ns(x, 3, Boundary.knots = c(2, 20)),
  "bs(x)" = bs(x),
  "bs(x, 6)" = bs(x, 6),
  "bs(x, 4, degree=1)" = bs(x, 4, degree = 1),
  "bs(x, 5, degree=2, include_intercept=True)" = bs(x, 5, degree = 2, intercept = TRUE),
  "bs(x, knots=[5, 5, 12])" = bs(x, knots = c(5, 5, 12)),
  "bs(x, 5, lower_bound=2, upper_bound=20)" = suppressWarnings(bs(x, 5, Boundary.knots = c(2, 20)))
)

plain <- function(basis) matrix(basis, nrow(basis))
values <- lapply(bases, function(basis) {
  list(fit = plain(basis), new = plain(suppressWarnings(predict(basis, new))))
})
jsonlite::write_json(
  list(r = R.version.string, x = x, new = new, terms = values),
  "splines.json", digits = 13, auto_unbox = TRUE
)
