"""The estimators that only forecast, from each cell's series on a regular grid."""
