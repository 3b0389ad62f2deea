"""Rowley, Baluja and Kanade's retinally connected network."""

import torch
from torch import Tensor, nn

from fdtrain.errors import require_range

SIDE = 20
# Height, width and step of the receptive fields: 4 quarters, 16 small blocks and 6 overlapping stripes.
FIELDS = ((10, 10, 10), (5, 5, 5), (5, 20, 3))


def receptive_fields() -> Tensor:
    """One mask for each of the 26 fields, (26, 20, 20)."""
    masks = []
    for height, width, step in FIELDS:
        for top in range(0, SIDE - height + 1, step):
            for left in range(0, SIDE - width + 1, step):
                masks.append(torch.zeros(SIDE, SIDE))
                masks[-1][top : top + height, left : left + width] = 1
    return torch.stack(masks)


class RowleyNet(nn.Module):
    """Score normalised windows (N, 1, 20, 20) as face logits (N,), with `copies` hidden units on each field.

    Rowley, Baluja and Kanade, "Neural Network-Based Face Detection", PAMI 1998.
    Departures: the output is a logit, not squashed to [-1, 1], and it learns by AdamW on the logistic loss.
    The paper's networks have two or three copies; `rowley` and `rowley-dense` have seven.
    """

    def __init__(self, copies: int = 3) -> None:
        super().__init__()
        require_range("copies", copies, 1, 100)
        mask = receptive_fields().repeat_interleave(copies, dim=0)
        fan_in = mask.sum(dim=(1, 2), keepdim=True)
        # Only the connections that exist are stored: an eighth of the full matrix.
        self.places = nn.Buffer(mask.flatten().nonzero()[:, 0], persistent=False)
        self.weight = nn.Parameter((torch.randn_like(mask) / fan_in.sqrt())[mask > 0][None])
        self.bias = nn.Parameter(torch.zeros(len(mask)))
        self.output = nn.Linear(len(mask), 1)

    def filters(self) -> Tensor:
        full = self.weight.new_zeros(len(self.bias) * SIDE * SIDE)
        return full.scatter(0, self.places, self.weight[0]).view(-1, SIDE, SIDE)

    def head(self, responses: Tensor) -> Tensor:
        # tanh(x) = 2 sigmoid(2x) - 1, and torch's sigmoid is several times faster.
        weights = self.output.weight[0]
        hidden = torch.add(2.0 * self.bias, responses, alpha=2).sigmoid_()
        return hidden @ (2.0 * weights) + (self.output.bias - weights.sum())

    def forward(self, windows: Tensor) -> Tensor:
        return self.head(windows.flatten(1) @ self.filters().flatten(1).T)
