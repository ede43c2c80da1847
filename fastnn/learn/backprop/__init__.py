"""What the estimators that learn by backpropagation share."""
