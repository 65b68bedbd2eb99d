"""The geometry of trade-offs: rays and phi, scored points, dominance and hypervolume."""

from .front import RayScores, Scarcest, Sweep, format_numbers, rays_of, values_of
from .indicators import (
    Volume,
    are_level,
    dominated,
    dominating,
    hypervolume,
    measure_dial,
    parse_reference,
)
from .rays import DEFAULT_RAYS, MAX_RAYS, PhiValue, RayLike, TunedPhi, parse_ray, spread_rays
