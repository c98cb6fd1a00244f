"""A small PyTorch network with an in-place layer, a layer called twice and a nested output."""

import torch.nn
import torch.nn.functional as F
from torch import nn


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 4, 3, padding=1),
            nn.BatchNorm2d(4, eps=1e-5),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
        )
        self.embed = nn.Linear(36, 8)
        self.refine = nn.Linear(8, 8)
        self.head = nn.Linear(8, 3)

    def forward(self, images):
        x = F.relu(self.embed(self.features(images).flatten(1)))
        x = self.refine(torch.tanh(self.refine(x)))
        return {"logits": self.head(x), "embedding": x}
