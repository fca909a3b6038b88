"""The regression on covariates and calendar events, whose errors the estimators model."""
