from .histograms import correlogram as correlogram, intervals as intervals
from .learning import learning_curve as learning_curve
from .maps import (
    component_plane as component_plane,
    hits as hits,
    node_labels as node_labels,
    node_values as node_values,
    u_matrix as u_matrix,
)
from .spikes import overview as overview, psth as psth, raster as raster, rate as rate, trace as trace
from .synapses import weights as weights
