"""The network of net.py, written in native MindSpore."""

from mindspore import nn, ops


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.features = nn.SequentialCell(
            nn.Conv2d(3, 4, 3, pad_mode="pad", padding=1, has_bias=True),
            nn.BatchNorm2d(4, eps=1e-5),
            nn.ReLU(),
            nn.MaxPool2d(2, stride=2),
        )
        self.embed = nn.Dense(36, 8)
        self.refine = nn.Dense(8, 8)
        self.head = nn.Dense(8, 3)

    def construct(self, images):
        x = ops.relu(self.embed(self.features(images).flatten(start_dim=1)))
        x = self.refine(ops.tanh(self.refine(x)))
        return {"logits": self.head(x), "embedding": x}
