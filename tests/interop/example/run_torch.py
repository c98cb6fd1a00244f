"""Trains the network briefly, then writes net.pth, the batch that it traces, and torch.safetensors."""

import ckptview_trace
import numpy
import torch
from data import loader
from net import Net

torch.manual_seed(0)
model = Net()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for images, labels in loader():
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(images)["logits"], labels).backward()
    optimizer.step()
torch.save(model.state_dict(), "net.pth")

images, _ = next(iter(loader()))
numpy.save("batch.npy", images.numpy())
with ckptview_trace.trace(model.eval(), "torch.safetensors", weights=True, types=True):
    model(images)
