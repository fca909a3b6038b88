"""A vector autoregression that fills gaps."""
