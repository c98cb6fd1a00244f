"""Traces the ported network on net.ckpt, into the file named by the first argument."""

import sys

import ckptview_trace
import mindspore
import mindtorch_shim  # noqa: F401
from data import loader
from net import Net

model = Net()
model.load_state_dict(mindspore.load_checkpoint("net.ckpt"))
images, _ = ckptview_trace.to_mindspore(next(iter(loader())))
with ckptview_trace.trace(model.eval(), sys.argv[1], weights=True, types=True):
    model(images)
