from . import analysis as analysis, generate as generate, plot as plot, zoo as zoo
from .convert import (
    from_neo as from_neo,
    from_pandas as from_pandas,
    to_neo as to_neo,
    to_pandas as to_pandas,
    write_nwb as write_nwb,
)
from .engine.simulator import Simulator as Simulator
from .learn.classical.boltzmann import BoltzmannMachine as BoltzmannMachine
from .learn.classical.hebbian import Hebbian as Hebbian
from .learn.classical.hopfield import Hopfield as Hopfield
from .learn.classical.perceptron import Perceptron as Perceptron
from .learn.classical.perturbation import PerturbationLearner as PerturbationLearner
from .learn.classical.radial import RBFClassifier as RBFClassifier, RBFRegressor as RBFRegressor
from .learn.classical.resonance import ART1 as ART1, FuzzyART as FuzzyART
from .learn.classical.restricted import RBM as RBM
from .learn.classical.threshold import TLU as TLU, TLUNetwork as TLUNetwork
from .learn.maps.search import winners as winners
from .learn.maps.som import SOM as SOM
from .learn.mlp import MLPClassifier as MLPClassifier, MLPRegressor as MLPRegressor
from .learn.recurrent import ElmanRegressor as ElmanRegressor, JordanRegressor as JordanRegressor
from .learn.spiking.classifier import SpikingClassifier as SpikingClassifier
from .learn.spiking.encoders import LatencyEncoder as LatencyEncoder, RateEncoder as RateEncoder
from .learn.spiking.neuron import SubtractiveLIF as SubtractiveLIF
from .loading import load as load
from .model.definition import (
    NeuronModel as NeuronModel,
    SynapseModel as SynapseModel,
    noise as noise,
    parameter as parameter,
    state as state,
)
from .model.distributions import LogNormal as LogNormal, Normal as Normal, Uniform as Uniform
from .model.drives import (
    Current as Current,
    NoiseCurrent as NoiseCurrent,
    OUCurrent as OUCurrent,
    PoissonDrive as PoissonDrive,
)
from .model.functions import (
    clip as clip,
    cos as cos,
    exp as exp,
    expm1 as expm1,
    exprel as exprel,
    log as log,
    maximum as maximum,
    minimum as minimum,
    sin as sin,
    sqrt as sqrt,
    tanh as tanh,
    where as where,
)
from .model.network import Network as Network
from .model.neurons import (
    LIF as LIF,
    AdEx as AdEx,
    HodgkinHuxley as HodgkinHuxley,
    Izhikevich as Izhikevich,
    RateUnit as RateUnit,
)
from .model.plasticity import (
    PlasticityRule as PlasticityRule,
    ShortTerm as ShortTerm,
    post_trace as post_trace,
    pre_trace as pre_trace,
)
from .model.rules import (
    STDP as STDP,
    InhibitorySTDP as InhibitorySTDP,
    PowerLawSTDP as PowerLawSTDP,
    RewardSTDP as RewardSTDP,
    TripletSTDP as TripletSTDP,
    WeightDependentSTDP as WeightDependentSTDP,
)
from .model.sources import PoissonSource as PoissonSource, SpikeSource as SpikeSource
from .model.space import Distance as Distance, grid as grid
from .model.srm import SRM as SRM
from .model.synapses import (
    NMDA as NMDA,
    AlphaConductance as AlphaConductance,
    AlphaCurrent as AlphaCurrent,
    Delta as Delta,
    DoubleExpConductance as DoubleExpConductance,
    DoubleExpCurrent as DoubleExpCurrent,
    ExpConductance as ExpConductance,
    ExpCurrent as ExpCurrent,
    GapJunction as GapJunction,
)
from .model.wiring import (
    AllToAll as AllToAll,
    Bernoulli as Bernoulli,
    FixedInDegree as FixedInDegree,
    FixedOutDegree as FixedOutDegree,
    FixedTotal as FixedTotal,
    Matrix as Matrix,
    OneToOne as OneToOne,
    Pairs as Pairs,
    SameAs as SameAs,
)
from .protocols import fi_curve as fi_curve, repeat as repeat, trials_of as trials_of
from .readers.files import read_spikes as read_spikes
from .spikes.trains import SpikeTrains as SpikeTrains
from .store.fitted import save as save
from .store.run import Run as Run
from .store.writer import repair as repair
from .sweeps.running import sweep as sweep
from .version import __version__ as __version__
