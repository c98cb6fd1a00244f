"""Traces the native network on native.ckpt, into the file named by the first argument."""

import sys

import ckptview_trace
import mindspore
import numpy
from native_net import Net

model = Net()
missing, unused = mindspore.load_param_into_net(model, mindspore.load_checkpoint("native.ckpt"))
assert not missing and not unused, (missing, unused)
images = ckptview_trace.to_mindspore(numpy.load("batch.npy"))
with ckptview_trace.trace(model.set_train(False), sys.argv[1], weights=True, types=True):
    model(images)
