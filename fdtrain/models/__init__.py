"""Window scorers: plain torch modules."""

from typing import Any

# Added in quadrature to a window's contrast, so that noise in a flat patch is not blown up into a pattern.
CONTRAST_FLOOR = 3.0


def kernels_of(convolution: Any) -> Any:
    """What a convolution applies: its `kernels()` if it derives them from its weight, else that weight."""
    return convolution.kernels() if hasattr(convolution, "kernels") else convolution.weight
