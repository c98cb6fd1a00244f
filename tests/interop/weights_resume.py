"""A run that `loader` resumes takes the same next steps as one that never stopped."""

import argparse
import json
from pathlib import Path

import safetensors.torch
import torch
import torch.distributed.checkpoint
from harness import expect
from torch.optim import SGD, Adam, AdamW, RMSprop, lr_scheduler
from weights_support import Cnn, run_here, typed

SCHEDULERS = {
    "StepLR": {"step_size": 2, "gamma": 0.5},
    "MultiStepLR": {"milestones": [2, 4]},
    "ExponentialLR": {"gamma": 0.7},
    "CosineAnnealingLR": {"T_max": 9, "eta_min": 1e-4},
    "CosineAnnealingWarmRestarts": {"T_0": 2, "T_mult": 2},
    "LinearLR": {"start_factor": 0.1, "total_iters": 8},
    "PolynomialLR": {"total_iters": 9, "power": 2},
    "ConstantLR": {"factor": 0.3, "total_iters": 4},
    "ReduceLROnPlateau": {"patience": 1},
    "OneCycleLR": {"max_lr": 0.1, "total_steps": 12},
    "CyclicLR": {"base_lr": 0.01, "max_lr": 0.1, "step_size_up": 2, "mode": "triangular2"},
}


def by_rank(model):
    parameters = list(model.parameters())
    return [
        {"params": [each for each in parameters if each.ndim > 1]},
        {"params": [each for each in parameters if each.ndim == 1], "weight_decay": 0},
    ]


def by_layer(model):
    named = list(model.named_parameters())
    return [{"params": named[4:], "lr": 0.1}, {"params": named[:4]}]


def warm_up(optimizer):
    return lr_scheduler.LambdaLR(optimizer, lambda step: (step + 1) / 10)


def train(run, steps):
    for step in steps:
        run["optimizer"].zero_grad()
        batch = torch.randn(4, 1, 8, 8, generator=torch.Generator().manual_seed(step))
        scaler = run.get("scaler", torch.amp.GradScaler("cpu", enabled=False))
        scaler.scale(run["model"](batch).square().mean()).backward()
        scaler.step(run["optimizer"])
        scaler.update()
        run["scheduler"].step(*[1.0] * isinstance(run["scheduler"], lr_scheduler.ReduceLROnPlateau))


def states(run):
    return {key: part.state_dict() for key, part in run.items()}


def save_file(run):
    saved = states(run)
    weights = {f"module.{name}": each for name, each in saved.pop("model").items()}
    torch.save({"epoch": 3, 'the "net"\n/': weights, "state": saved}, "run.pt")
    return "run.pt"


def save_objects(run):
    torch.save({**run, "args": argparse.Namespace(seed=1)}, "run.pt", pickle_protocol=4)
    return "run.pt"


def save_trainer_folder(run):
    Path("run").mkdir()
    saved = states(run)
    safetensors.torch.save_file(saved.pop("model"), "run/model.safetensors")
    for key, state in saved.items():
        torch.save(state, f"run/{key}.pt")
    return "run"


def save_lerobot_folder(run):
    weights, rest = Path("robot/pretrained_model"), Path("robot/training_state")
    for folder in (weights, rest):
        folder.mkdir(parents=True)
    saved = states(run)
    slots = saved["optimizer"]["state"]
    flat = {f"state/{index}/{key}": each for index, slot in slots.items() for key, each in slot.items()}
    safetensors.torch.save_file(saved["model"], weights / "model.safetensors")
    safetensors.torch.save_file(flat, rest / "optimizer_state.safetensors")
    (rest / "optimizer_param_groups.json").write_text(json.dumps(saved["optimizer"]["param_groups"]))
    (rest / "scheduler_state.json").write_text(json.dumps(saved["scheduler"]))
    del run["scaler"]
    return "robot"


def save_distributed(run):
    torch.distributed.checkpoint.save(states(run), checkpoint_id="shards", no_dist=True)
    return "shards"


def outcome(run):
    scale = run["scaler"].state_dict() if "scaler" in run else None
    return typed(run["model"].state_dict()), [group["lr"] for group in run["optimizer"].param_groups], scale


def expect_resumes(what, save=save_file, kind=AdamW, groups=Cnn.parameters, scheduler="StepLR", **settings):
    torch.manual_seed(0)
    model = Cnn()
    optimizer = kind(groups(model), lr=0.01, weight_decay=0.1, **settings)
    run = {"model": model, "optimizer": optimizer, "scaler": torch.amp.GradScaler("cpu", growth_interval=2)}
    if scheduler in SCHEDULERS:
        run["scheduler"] = getattr(lr_scheduler, scheduler)(optimizer, **SCHEDULERS[scheduler])
    else:
        run["scheduler"] = warm_up(optimizer)
    train(run, range(3))
    resumed = run_here(save(run), build_model=Cnn, build_scheduler=warm_up)
    for each in (run, resumed):
        train(each, range(3, 6))
    expect(f"resuming {what} takes the same next steps", outcome(resumed) == outcome(run), True)


def check_resuming_schedulers():
    for name in (*SCHEDULERS, "LambdaLR"):
        expect_resumes(name, scheduler=name)


def check_resuming_optimizers():
    expect_resumes("SGD", kind=SGD, momentum=0.9, nesterov=True)
    expect_resumes("Adam", kind=Adam, amsgrad=True)
    expect_resumes("RMSprop", kind=RMSprop, centered=True)
    expect_resumes("groups by rank", groups=by_rank)
    expect_resumes("groups by layer", groups=by_layer)


def check_resuming_layouts():
    expect_resumes("pickled objects", save_objects)
    expect_resumes("a Trainer's folder", save_trainer_folder, groups=by_rank, scheduler="LambdaLR")
    expect_resumes("a LeRobot folder", save_lerobot_folder)
    expect_resumes("a distributed checkpoint", save_distributed)


def check_resuming_two_networks():
    builders = {"build_model": Cnn, "build_model_2": lambda: torch.nn.Linear(3, 1)}
    networks = [build() for build in builders.values()]
    optimizers = [Adam(each.parameters()) for each in networks]
    networks[1](networks[0](torch.randn(2, 1, 8, 8))).sum().backward()
    for each in optimizers:
        each.step()
    keys = ("generator", "critic", "generator_optimizer", "critic_optimizer")
    torch.save(states(dict(zip(keys, networks + optimizers, strict=True))), "gan.pt")
    resumed = run_here("gan.pt", **builders)
    expect(
        "each of two optimizers gets its own network's state",
        typed(resumed["optimizer_2"].state[resumed["model_2"].weight]),
        typed(optimizers[1].state[networks[1].weight]),
    )
