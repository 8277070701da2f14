# Time one R forest on each subset of a fold. Prints its CPU seconds, then the test rows' vote fractions.
# Usage: Rscript forest.R DIRECTORY ROW_COUNT PACKAGE TREE_COUNT
source(file.path(dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "fold.R"))
package <- arguments[1]
tree_count <- as.integer(arguments[2])
suppressMessages(library(package, character.only = TRUE))
y <- factor(y)
colnames(train) <- colnames(test) <- paste0("x", seq_len(ncol(X)))

predict_vote_fractions <- list(
  randomForest = function(columns) {
    randomForest(train[, columns], y, xtest = test[, columns], ntree = tree_count)$test$votes[, "1"]
  },
  ranger = function(columns) {
    fit <- ranger(x = train[, columns], y = y, num.trees = tree_count,
                  num.threads = 1, oob.error = FALSE, verbose = FALSE)
    rowMeans(predict(fit, test[, columns], predict.all = TRUE, num.threads = 1)$predictions == 2)
  }
)[[package]]

set.seed(0)
invisible(predict_vote_fractions(subsets[1, 1:2]))
time <- system.time(scores <- apply(subsets, 1, predict_vote_fractions))
cat(time[["user.self"]] + time[["sys.self"]], scores, sep = "\n")
