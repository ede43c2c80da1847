"""The networks of a first course: threshold units, RBF, Hebbian learning, ART, Hopfield and Boltzmann."""
