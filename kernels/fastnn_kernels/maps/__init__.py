"""The winner search, and the learning rules of self-organising maps."""
