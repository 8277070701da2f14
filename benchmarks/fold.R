# Read the fold exported by fold.py. The first two script arguments are its directory and row count.
get_path <- function(name) file.path(commandArgs(trailingOnly = TRUE)[1], name)
row_count <- as.integer(commandArgs(trailingOnly = TRUE)[2])
arguments <- commandArgs(trailingOnly = TRUE)[-(1:2)]
X <- matrix(readBin(get_path("X"), "double", file.size(get_path("X")) / 8), nrow = row_count, byrow = TRUE)
is_test <- scan(get_path("is_test"), quiet = TRUE) == 1
y <- scan(get_path("y"), quiet = TRUE)[!is_test]
subsets <- as.matrix(read.table(get_path("subsets"))) + 1
train <- X[!is_test, ]
test <- X[is_test, ]
