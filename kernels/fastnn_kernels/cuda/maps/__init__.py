"""The exact winner search and the batch map on a GPU."""
