"""From a description to arrays, and from arrays to steps."""
