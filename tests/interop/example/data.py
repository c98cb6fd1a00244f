"""Data loading, which stays on torch."""

import torch
from torch.utils.data import DataLoader, TensorDataset


def loader():
    generator = torch.Generator().manual_seed(1)
    images = torch.randn(8, 3, 6, 6, generator=generator)
    labels = torch.randint(3, (8,), generator=generator)
    return DataLoader(TensorDataset(images, labels), batch_size=2)
