# glmnet's fits at one lambda, for each family and alpha. Run by make_glmnet_alpha.py.
suppressMessages({library(glmnet); library(jsonlite)})
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
x <- as.matrix(data[, c("educ", "exper", "age", "nwifeinc")])
responses <- c(gaussian = "huswage", binomial = "inlf", poisson = "kidsge6")
fits <- list()
for (family in names(responses)) for (alpha in c(0, 0.3, 1)) {
  fit <- glmnet(x, data[[responses[family]]], family, alpha = alpha, lambda = 0.05,
                control = list(thresh = 1e-24))
  fits[[paste(family, alpha)]] <- list(family = family, response = responses[[family]],
                                       alpha = alpha, lambda = 0.05, coefs = as.vector(coef(fit)))
}
version <- as.character(packageVersion("glmnet"))
write_json(list(glmnet = version, cases = fits), arguments[2], digits = I(13), auto_unbox = TRUE)
