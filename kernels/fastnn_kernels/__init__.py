"""All of fastnn's compiled code: arrays and scalars in, no checks, and never an import of fastnn."""
