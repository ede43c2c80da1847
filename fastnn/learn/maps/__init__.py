"""The exact winner search, and the self-organising map that is built on it."""
