# Rscript peers.R TASK FOLDER ROWS COLUMNS [SETTINGS...]: reads FOLDER/samples, writes FOLDER/result, prints seconds.
arguments <- commandArgs(trailingOnly = TRUE)
read_matrix <- function(name, rows, columns) {
  matrix(readBin(file.path(arguments[2], name), "double", rows * columns), rows, columns, byrow = TRUE)
}
numbers <- as.numeric(arguments[-(1:2)])
samples <- read_matrix("samples", numbers[1], numbers[2])
set.seed(0)
if (arguments[1] == "sammon") {
  distances <- dist(samples)
  start <- read_matrix("start", numbers[1], 2)
  seconds <- system.time(result <- MASS::sammon(distances, start, trace = FALSE)$points)
} else {
  grid <- kohonen::somgrid(numbers[4], numbers[3], "rectangular", neighbourhood.fct = "gaussian")
  seconds <- system.time(
    result <- kohonen::som(samples, grid, rlen = numbers[5], alpha = numbers[6:7], radius = numbers[8:9], keep.data = FALSE)$codes[[1]]
  )
}
writeBin(as.vector(t(result)), file.path(arguments[2], "result"))
cat(seconds[["elapsed"]])
