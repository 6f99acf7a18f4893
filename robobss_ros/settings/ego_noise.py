"""Settings of the noise model and the low-rank methods."""

from dataclasses import dataclass

from robobss_ros.settings.declaration import Group, setting
from robobss_ros.settings.engine import LOW_RANK_METHODS

MOST_STATES = 32
_SUPERVISED = ("supervised_mnmf",)


@dataclass(frozen=True)
class EgoNoiseSettings(Group):
    iterations: int = setting(
        0,
        "Iterations in batch, or in a live round of iva and ilrma. 0 takes the method's own.",
        low=0,
        high=10000,
    )
    bases: int = setting(
        0,
        "Free NMF bases per source, or of the speech beside a noise model. 0 takes the method's "
        "own.",
        low=0,
        high=256,
    )
    seed: int = setting(
        0, "Seeds the random start of NMF.", low=0, high=2**31 - 1, methods=LOW_RANK_METHODS
    )
    noise_bases: int = setting(
        6,
        "NMF bases trained for each state of the noise model.",
        low=1,
        high=64,
        methods=("snmf", *_SUPERVISED),
    )
    trained_bases: bool = setting(
        True,
        "Batch: model the noise by its trained bases. Off learns them blindly.",
        methods=_SUPERVISED,
    )
    sampler: bool = setting(
        True,
        "Batch: deform the bases to fit only what the MMSE-STSA estimator is sure is noise.",
        methods=_SUPERVISED,
    )
    shape: float = setting(
        0.0,
        "Batch: the shape of the MMSE-STSA estimator's prior, 1 for Gaussian. 0 estimates it.",
        low=0,
        high=4,
        methods=_SUPERVISED,
    )
    deformation_order: int = setting(
        12,
        "Batch: the order of the all-pole filter that deforms the bases. 0 leaves them as trained.",
        low=0,
        high=30,
        methods=_SUPERVISED,
    )
    restart: bool = setting(
        True, "Batch: start again from bases of the enhanced speech.", methods=_SUPERVISED
    )
    covariance_stage: bool = setting(
        True, "Batch: give each motion state a speech filter of its own.", methods=_SUPERVISED
    )
    dereverberate: bool = setting(
        True, "Batch: remove the speech's late reverberation.", methods=_SUPERVISED
    )
    motion_lag: float = setting(
        0.3, "Seconds that the noise of a state may go on after its motion.", low=0, high=10
    )
    motion_timeout: float = setting(
        0.5,
        "Seconds of silence after which a command means standing still, and odometry or joints "
        "mean any state.",
        low=0.05,
        high=3600,
    )
    max_states: int = setting(
        8, "Training: the most states to derive from speeds.", low=1, high=MOST_STATES
    )
    excerpt_seconds: float = setting(
        12.0, "Training: the most noise to keep of each state, in seconds.", low=2, high=120
    )
    reject_speech: bool = setting(True, "Training: leave out what sounds like speech.")
