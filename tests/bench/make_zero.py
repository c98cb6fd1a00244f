"""One rank of a ZeRO-3 job that trains 101 M parameters for a step, and saves 1.2 GB: make_zero.py FOLDER"""

import sys

import deepspeed
import torch

LAYERS, WIDTH = 96, 1024


def train(folder):
    sys.modules["deepspeed.comm.torch"].build_shm_op = lambda: None  # It would compile an extension.
    deepspeed.init_distributed("gloo")
    net = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS)))
    config = {
        "train_micro_batch_size_per_gpu": 1,
        "zero_optimization": {"stage": 3, "reduce_bucket_size": 2 * WIDTH * WIDTH},
    }
    engine, *_ = deepspeed.initialize(model=net, optimizer=torch.optim.AdamW(net.parameters()), config=config)
    engine.backward(engine(torch.randn(1, WIDTH)).square().mean())
    engine.step()
    engine.save_checkpoint(folder)


if __name__ == "__main__":
    train(sys.argv[1])
