"""Models as users write them, for (3, 8, 8) inputs. Each class is its own factory."""

import random

import torch
from torch import nn
from torch.nn import functional


class Base(nn.Module):
    def __init__(self, shape, classes):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3, padding=1)
        self.norm = nn.BatchNorm2d(4)
        self.hidden = nn.Linear(192, 12)
        self.again = nn.Linear(12, 12)
        self.head = nn.Linear(12, classes)

    def forward(self, x):
        return self.head(self.middle(self.hidden(x.flatten(1))))

    def middle(self, x):
        return torch.tanh(x)


class Residual(Base):
    def forward(self, x):
        y = functional.relu(self.norm(self.conv(x)), inplace=True)
        z = y * torch.sigmoid(y.mean((2, 3), keepdim=True))
        z += y
        z = torch.cat([functional.max_pool2d(z.relu(), 2), functional.avg_pool2d(z, 2)], dim=1)
        z = functional.pad(z, (1, 1))
        return functional.log_softmax(self.head(self.hidden(z.view(z.size(0), -1)).relu()), dim=1)


class UsedTwice(Base):
    def middle(self, x):
        return self.again(1 - functional.gelu(self.again(x)) / 2) + x


class Forks(Base):
    """Both sides of each sum get one gradient, and each overwrites what it may."""

    def middle(self, x):
        left, right = self.again(x).relu(), self.again(-x).relu()
        self.again(left)  # Its gradient never comes.
        y = left + right
        z = self.again(y)
        return (self.again(z) + y).relu() + (z + z)


class Volumes(Base):
    def __init__(self, shape, classes):
        super().__init__(shape, classes)
        self.volume = nn.Conv3d(1, 1, 3, padding=1)

    def forward(self, x):
        return super().forward(self.volume(x.unsqueeze(1)).tanh())


class Maxout(Base):
    def middle(self, x):
        return torch.maximum(x, self.again(x))


class Tied(Base):
    def __init__(self, shape, classes):
        super().__init__(shape, classes)
        self.twin = nn.Linear(12, 12)
        self.twin.weight = self.again.weight

    def middle(self, x):
        return self.twin(self.again(x).relu())


class Frozen(Base):
    def __init__(self, shape, classes):
        super().__init__(shape, classes)
        self.hidden.requires_grad_(False)
        self.head.weight.requires_grad_(False)

    def middle(self, x):
        return self.again(x)


class Scaled(Base):
    def __init__(self, shape, classes):
        super().__init__(shape, classes)
        self.gain = nn.Parameter(torch.zeros(3))
        self.register_buffer("mean", torch.full((3, 1, 1), 0.5), persistent=False)

    def forward(self, x):
        return super().forward((x.float() - self.mean) * self.gain.view(1, 3, 1, 1).exp())


class Detached(Base):
    def middle(self, x):
        return x + self.again(x.detach()) * x.detach()


class Tokens(Base):
    def __init__(self, shape, classes):
        super().__init__(shape, classes)
        self.over = nn.Sequential(nn.Linear(64, 12), nn.LayerNorm(12), nn.SiLU())
        self.along = nn.Sequential(nn.Conv1d(12, 12, 2), nn.GroupNorm(3, 12), nn.MaxPool1d(2))

    def forward(self, x):
        return self.head(self.along(self.over(x.flatten(2)).transpose(1, 2)).squeeze(2))


class NormalisedVectors(Base):
    def __init__(self, shape, classes):
        super().__init__(shape, classes)
        self.middle_norm = nn.BatchNorm1d(12, eps=0.1)

    def middle(self, x):
        return self.middle_norm(x).relu()


class Squeezes(Base):
    def middle(self, x):
        return x.unsqueeze(2).squeeze()


class LooksAtValues(Base):
    def middle(self, x):
        return x / 2 if x.abs().max() > 1 else x


class LooksAtBatchSize(Base):
    def middle(self, x):
        return x * 2 if len(x) > 5 else x


class MixesSamples(Base):
    def middle(self, x):
        return x - x.mean(0, keepdim=True) + x if self.training else x


class WritesThroughView(Base):
    def middle(self, x):
        x = x * 1
        x.view(-1, 3, 4).relu_()
        return x


class NoGradient(Base):
    def middle(self, x):
        with torch.no_grad():
            gate = self.again(x).sigmoid()
        return x * gate


class ClipsGradients(Base):
    def middle(self, x):
        if x.requires_grad:
            x.register_hook(lambda gradient: gradient.clamp(-0.01, 0.01))
        return x


class ReplacesBuffer(Base):
    def __init__(self, shape, classes):
        super().__init__(shape, classes)
        self.register_buffer("level", torch.ones(()))

    def middle(self, x):
        if self.training:
            self.level = 0.9 * self.level
        return x * self.level


class CumulativeNorm(Residual):
    def __init__(self, shape, classes):
        super().__init__(shape, classes)
        self.norm = nn.BatchNorm2d(4, momentum=None)


class Recurrent(Base):
    def __init__(self, shape, classes):
        super().__init__(shape, classes)
        self.lstm = nn.LSTM(64, 12, batch_first=True)

    def forward(self, x):
        return self.head(self.lstm(x.flatten(2))[0][:, -1])


class Masked(Base):
    def __init__(self, shape, classes):
        super().__init__(shape, classes)
        self.register_buffer("mask", torch.tensor([0.0] * 11 + [-torch.inf]))

    def middle(self, x):
        return (x + self.mask).softmax(dim=-1)


class CountsCalls(Base):
    calls = 0

    def middle(self, x):
        self.calls += 1
        return x / self.calls


class SkipsAtRandom(Base):
    def middle(self, x):
        return self.again(x) if random.random() < 0.5 else x


class Drops(Base):
    def forward(self, x):
        return super().forward(functional.dropout2d(x, 0.3, self.training))

    def middle(self, x):
        return functional.dropout(x, 0.5, self.training)
