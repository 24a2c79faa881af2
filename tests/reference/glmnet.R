# Cross-validated lasso fits from glmnet, at a tight tolerance. Run by make_glmnet.py.
suppressMessages({library(glmnet); library(jsonlite)})
arguments <- commandArgs(trailingOnly = TRUE)
fits <- list()
for (file in list.files(arguments[1], full.names = TRUE)) {
  data <- as.matrix(read.csv(file))
  x <- data[, -(1:3)]
  for (weighted in c(FALSE, TRUE)) {
    w <- if (weighted) data[, "w"] else rep(1, nrow(x))
    top <- glmnet(x, data[, "y"], weights = w)$lambda[1]
    lambda <- top * 10^-seq(0.05, if (ncol(x) > nrow(x)) 1.5 else 3, length.out = 12)
    cv <- cv.glmnet(x, data[, "y"], weights = w, lambda = lambda, foldid = data[, "fold"],
                    control = list(thresh = 1e-24, maxit = 1e9))
    name <- paste0(sub(".csv", "", basename(file)), if (weighted) " weighted" else "")
    fits[[name]] <- list(lambda = cv$lambda, cvm = cv$cvm, cvsd = cv$cvsd,
                         lambda_min = cv$lambda.min, lambda_1se = cv$lambda.1se,
                         coef = t(unname(as.matrix(coef(cv$glmnet.fit)))))
  }
}
version <- as.character(packageVersion("glmnet"))
write_json(list(glmnet = version, fits = fits), arguments[2], digits = I(13), auto_unbox = TRUE)
