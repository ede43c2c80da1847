"""Networks that learn from data, as scikit-learn estimators."""
