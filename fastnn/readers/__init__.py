"""Reading spikes from the files of fastnn and of other tools."""
