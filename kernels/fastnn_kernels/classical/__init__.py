"""The classical networks. No result depends on the number of threads."""
