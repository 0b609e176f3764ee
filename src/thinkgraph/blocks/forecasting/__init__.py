"""Time series: their periods, lag features, forecasts and backtests."""
