"""Rolling-origin backtests of a user's table, beside naive forecasts."""
