# Time cv.glmnet on the files in a folder: Rscript peer.R NAME FOLDER FAMILY.
suppressMessages({library(glmnet); library(jsonlite)})
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(part) {
  file <- file.path(arguments[2], part)
  readBin(file, "double", file.size(file) / 8)
}
y <- read("y")
folds <- read("folds") + 1
x <- matrix(read("x"), nrow = length(y))
if (arguments[1] == "glmnet-sparse") {
  x <- cbind(sparse.model.matrix(~ factor(read("groups")))[, -1], x)
}
alpha <- switch(arguments[1], "glmnet-ridge" = 0, "glmnet-net" = 0.5, 1)
if (arguments[1] == "glmnet-rolling") {  # Then the file of folds holds the first origin.
  took <- system.time(for (origin in (folds - 1):(length(y) - 1)) {
    predict(glmnet(x[1:origin, ], y[1:origin]), x[origin + 1, , drop = FALSE])
  })
  cat(toJSON(list(seconds = took[["elapsed"]]), auto_unbox = TRUE), "\n")
  quit()
}
times <- c()
while (length(times) == 0 || (sum(times) < 3 && length(times) < 300)) {
  start <- Sys.time()
  cv <- cv.glmnet(x, y, foldid = folds, alpha = alpha, family = arguments[3])
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(toJSON(list(seconds = median(if (length(times) > 1) times[-1] else times),
                alpha = cv$lambda.min, error = min(cv$cvm),
                coefs = as.numeric(coef(cv, s = "lambda.min"))[-1]),
           digits = NA, auto_unbox = TRUE), "\n")
