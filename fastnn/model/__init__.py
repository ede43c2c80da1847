"""What a user describes. Nothing here compiles or simulates."""
