"""The estimator: one regression for each word, against the shared contexts."""
