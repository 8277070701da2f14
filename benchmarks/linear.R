# Time glmnet on a fold. Prints its CPU seconds, then the test rows' scores.
# Usage: Rscript linear.R DIRECTORY ROW_COUNT CASE ALPHA
source(file.path(dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "fold.R"))
alpha <- as.numeric(arguments[2])
suppressMessages(library(glmnet))

gradients <- abs(suppressWarnings(cor(train, y)))[, 1] * sqrt(mean(y) * (1 - mean(y)))
predict_last_fit <- function(fit, rows) plogis(tail(fit$a0, 1) + as.vector(rows %*% fit$beta[, ncol(fit$beta)]))
sparse <- Matrix(train, sparse = TRUE)

run_case <- list(
  subsets = function() apply(subsets, 1, function(columns) {
    lambda <- 0.01 * max(gradients[columns], na.rm = TRUE)
    predict_last_fit(glmnet(train[, columns], y, "binomial", lambda = lambda), test[, columns])
  }),
  dense = function() predict_last_fit(glmnet(train, y, "binomial", alpha = alpha), test),
  sparse = function() predict_last_fit(glmnet(sparse, y, "binomial", alpha = alpha), test),
  cv = function() predict(cv.glmnet(sparse, y, family = "binomial", nfolds = 5), test, s = "lambda.min")
)[[arguments[1]]]

set.seed(0)
times <- replicate(3, sum(system.time(scores <<- run_case())[c("user.self", "sys.self")]))
cat(min(times), scores, sep = "\n")
