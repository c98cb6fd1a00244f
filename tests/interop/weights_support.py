"""A small network, and ways to run code in the other frameworks' interpreters."""

import json
import os

import torch
from harness import CLI, ROOT, run
from torch import nn

FIXTURES = ROOT / "tests/fixtures/files"


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(1, 4, 3, padding=1)
        self.norm = nn.BatchNorm2d(4)
        self.fc = nn.Linear(64, 3)

    def forward(self, x):
        return self.fc(torch.max_pool2d(self.norm(self.conv(x)).relu(), 2).flatten(1))


def used_cnn():
    """In evaluation mode, with running statistics that have moved."""
    torch.manual_seed(0)
    model = Cnn()
    model(torch.randn(8, 1, 8, 8) + 1)
    return model.eval()


def cli_json(*arguments):
    return json.loads(run(CLI, *arguments, "--json"))


def loading_code(file, framework):
    return run(CLI, "loader", file, "--for", framework)


def run_here(file, framework="pytorch", **builders):
    """Runs the loading code, and gives its variables."""
    exec(loading_code(file, framework), builders)
    return builders


def evaluate_in(framework, code, expression):
    """Runs `code` in that framework's interpreter, and gives the value of `expression` through JSON."""
    program = f"{code}\nimport json\nprint()\nprint(json.dumps({expression}))\n"
    output = run(os.environ[f"CKPTVIEW_{framework.upper()}_PYTHON"], "-", stdin=program)
    return json.loads(output.splitlines()[-1])


def as_lists(tensors):
    return {name: tensor.tolist() for name, tensor in tensors.items()}


def typed(tensors):
    return {name: (tensor.dtype, tensor.shape, tensor.tolist()) for name, tensor in tensors.items()}


def is_near(actual, expected):
    actual, expected = torch.as_tensor(actual), torch.as_tensor(expected)
    return actual.shape == expected.shape and torch.allclose(actual, expected, atol=1e-5)
