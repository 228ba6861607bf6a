# Divide and conquer on vectors.
quick <- function(v) if (length(v) < 2) v else c(quick(v[v < v[1]]), v[v == v[1]], quick(v[v > v[1]]))
set.seed(1)
cat(sum(sapply(1:3, function(i) length(quick(runif(60000))))), "\n")
