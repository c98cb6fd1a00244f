"""Trains the two sample runs in resources/sample: a small classifier, once well and once to divergence.

    python scripts/make_sample.py [FOLDER]

Needs PyTorch 2.3 or later, and no GPU. The runs differ in one setting: the scheduler's gamma is 30 in
one where 0.3 was meant, so each milestone raises the learning rate. No value is edited.
"""

import math
import sys
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
from torch import nn

CONFIG: dict[str, Any] = {
    "name": "stripes",
    "seed": 7,
    "image_size": 12,
    "classes": 8,
    "epochs": 12,
    "steps_per_epoch": 20,
    "batch_size": 32,
    "precision": "float16",
    "optimizer": {"lr": 0.003, "weight_decay": 0.05},
    "scheduler": {"milestones": [9, 10, 11], "gamma": 30.0},
    "scaler": {"init_scale": 4096.0, "growth_interval": 50},
}


def stage(inputs: int, outputs: int, stride: int) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(OrderedDict(conv=conv, norm=nn.BatchNorm2d(outputs), act=nn.ReLU()))


class StripeNet(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.stem = stage(3, 12, stride=1)
        self.encoder = nn.Sequential(stage(12, 16, stride=2), stage(16, 16, 1), stage(16, 32, stride=2))
        self.neck = nn.Sequential(OrderedDict(fc=nn.Linear(32, 96), act=nn.GELU()))
        self.head = nn.Linear(96, classes)

    def forward(self, images: torch.Tensor) -> Any:
        return self.head(self.neck(self.encoder(self.stem(images)).mean((2, 3))))


def batch(size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Noisy coloured stripes; the class is their direction."""
    labels = torch.randint(CONFIG["classes"], (size,))
    angle = (labels * math.pi / CONFIG["classes"]).view(-1, 1, 1, 1)
    axis = torch.arange(float(CONFIG["image_size"]))
    along = axis.view(-1, 1) * angle.cos() + axis * angle.sin()
    stripes = torch.sin(along + 2 * math.pi * torch.rand(size, 1, 1, 1)) * torch.rand(size, 3, 1, 1)
    return stripes + 0.7 * torch.randn_like(stripes), labels


def train(folder: Path, gamma: float) -> None:
    CONFIG["scheduler"]["gamma"] = gamma
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(CONFIG["seed"])
    torch.set_num_threads(1)

    model = nn.DataParallel(StripeNet(CONFIG["classes"]))
    groups: list[dict[str, Any]] = [
        {"name": "decay", "params": [each for each in model.parameters() if each.ndim > 1]},
        {
            "name": "no_decay",
            "params": [each for each in model.parameters() if each.ndim <= 1],
            "weight_decay": 0.0,
        },
    ]
    optimizer = torch.optim.AdamW(groups, **CONFIG["optimizer"])
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, **CONFIG["scheduler"])
    scaler = torch.amp.GradScaler("cpu", **CONFIG["scaler"])

    steps = CONFIG["steps_per_epoch"]
    held_out = batch(1024)
    log = ["step,loss,val_loss,val_accuracy"]
    for epoch in range(1, CONFIG["epochs"] + 1):
        mean_loss = accuracy = 0.0
        for step in range((epoch - 1) * steps + 1, epoch * steps + 1):
            images, labels = batch(CONFIG["batch_size"])
            with torch.autocast("cpu", torch.float16):
                logits = model(images)
                loss = nn.functional.cross_entropy(logits, labels)
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            mean_loss += loss.item() / steps
            accuracy += (logits.argmax(1) == labels).float().mean().item() / steps
            log.append(f"{step},{loss.item():.6g},,")
        with torch.no_grad():
            logits = model.eval()(held_out[0])
            model.train()
        val_loss = nn.functional.cross_entropy(logits, held_out[1]).item()
        val_accuracy = (logits.argmax(1) == held_out[1]).float().mean().item()
        log.append(f"{epoch * steps},,{val_loss:.6g},{val_accuracy:.6g}")
        (folder / "metrics.csv").write_text("\n".join(log) + "\n")
        # Saved before the scheduler steps, a checkpoint shows the learning rate that produced it.
        checkpoint = {
            "epoch": epoch,
            "global_step": epoch * steps,
            "model": model.state_dict(),
            "optimizer": optimizer.state_dict(),
            "scheduler": scheduler.state_dict(),
            "scaler": scaler.state_dict(),
            "loss": mean_loss,
            "accuracy": accuracy,
            "config": CONFIG,
        }
        torch.save(checkpoint, folder / f"epoch_{epoch}.pth")
        scheduler.step()
        print(
            f"epoch {epoch:2}  loss {mean_loss:9.4g}  accuracy {accuracy:.2f}  scale {scaler.get_scale():g}"
        )


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1] / "resources/sample")
    train(folder / "healthy", gamma=0.3)
    train(folder / "diverged", gamma=30.0)


if __name__ == "__main__":
    main()
