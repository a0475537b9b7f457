"""The study that `pmemb.stability` offers."""
