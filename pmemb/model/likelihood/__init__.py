"""The SGNS likelihood's kernels, and the PyTensor Ops around them."""
