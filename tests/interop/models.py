"""Checks counts, statistics, findings and differences on downloaded models, against torch in float64.

    models.py CLI [FOLDER]

The files that it saves are kept in FOLDER, if one is given.
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

CLI = str(Path(sys.argv[1]).resolve())
GPT2, RESNET18, RESNET50 = "openai-community/gpt2", "timm/resnet18.a1_in1k", "microsoft/resnet-50"
PARAMETERS = {GPT2: 124_439_808, RESNET18: 11_689_512}


def ask(*arguments, status=0):
    done = subprocess.run([CLI, *map(str, arguments), "--json"], capture_output=True, encoding="utf-8")
    if done.returncode != status:
        sys.exit(f"{arguments} ended with {done.returncode}, not {status}:\n{done.stdout}{done.stderr}")
    return json.loads(done.stdout)


def expect(what, actual, expected):
    if actual != expected:
        sys.exit(f"FAILED: {what}: got {actual!r}, expected {expected!r}")
    print(f"ok  {what}", flush=True)


def disagreements(name, actual, expected):
    def agree(ours, theirs):
        if ours is None or theirs is None:
            return ours is theirs
        return math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-15)

    return [
        (name, key, actual[key], value) for key, value in expected.items() if not agree(actual[key], value)
    ]


def norm(values):
    # Tensor.norm() adds one value after another; sum() is pairwise, and so more exact.
    return values.square().sum().sqrt().item()


def downloaded(model):
    return hf_hub_download(model, "model.safetensors")


def check_count(model, path, how):
    expect(
        f"{model}, {how}: parameters", ask("info", path)["files"][0]["model"]["parameters"], PARAMETERS[model]
    )


def check_no_alarm(what, path):
    alarms = [finding for finding in ask("check", path)["findings"] if finding["severity"] != "note"]
    expect(f"{what}: no false alarm", alarms, [])


def check_statistics(model):
    tensors = load_file(downloaded(model))
    rows = {row["path"]: row["stats"] for row in ask("tensors", downloaded(model), "--stats")["tensors"]}
    expect(f"{model}: {len(tensors)} tensors listed", sorted(rows), sorted(tensors))
    wrong = []
    for name, tensor in tensors.items():
        values = tensor.double()
        expected = {
            "min": values.min().item(),
            "max": values.max().item(),
            "mean": values.mean().item(),
            "std": values.std(correction=0).item(),
            "l2": norm(values),
            "zeros": (values == 0).sum().item(),
            "nan": 0,
            "inf": 0,
        }
        wrong += disagreements(name, rows[name], expected)
    expect(f"{model}: statistics of every tensor", wrong, [])
    check_no_alarm(model, downloaded(model))


def check_resaved(model, network, loss, path):
    """Saves it with an optimizer of two groups, the second without weight decay."""
    named = list(network.named_parameters())
    groups = [[pair for pair in named if (pair[1].dim() > 1) == decays] for decays in (True, False)]
    optimizer = torch.optim.AdamW(
        [{"params": [p for _, p in groups[0]]}, {"params": [p for _, p in groups[1]], "weight_decay": 0}],
        lr=5e-5,
    )
    loss.backward()
    optimizer.step()
    torch.save({"model": network.state_dict(), "optimizer": optimizer.state_dict(), "step": 1}, path)

    check_count(model, path, "saved with an optimizer")
    found = ask("info", path)["files"][0]["optimizers"][0]
    expect(f"{model}: the optimizer's kind", found["kind"], "AdamW")
    expect(
        f"{model}: every slot's name",
        [group["names"] for group in found["param_groups"]],
        [[name for name, _ in group] for group in groups],
    )
    check_no_alarm(f"{model} with an optimizer", path)


def gratings(count):
    """Noisy stripes at one of eight angles, which is the label."""
    labels = torch.randint(8, (count,))
    angles = (labels * math.pi / 8).view(-1, 1, 1, 1)
    y, x = torch.meshgrid(torch.arange(64.0), torch.arange(64.0), indexing="ij")
    stripes = torch.sin(0.5 * (x * angles.cos() + y * angles.sin()) + 6 * torch.rand(count, 1, 1, 1))
    return stripes + 0.5 * torch.randn(count, 3, 64, 64), labels


def check_fine_tune(folder):
    network = timm.create_model(RESNET18.split("/")[1], pretrained=True).train()
    for name, parameter in network.named_parameters():
        parameter.requires_grad = name.startswith(("layer4.", "fc."))
    optimizer = torch.optim.SGD([p for p in network.parameters() if p.requires_grad], lr=0.02, momentum=0.9)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 16)

    def save(name, step):
        state = {"optimizer": optimizer.state_dict(), "scheduler": schedule.state_dict(), "step": step}
        torch.save({"model": network.state_dict(), **state}, folder / name)
        return {key: tensor.double().clone() for key, tensor in network.state_dict().items()}

    before = save("before.pth", 0)
    for _ in range(12):
        images, labels = gratings(16)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(images), labels).backward()
        optimizer.step()
        schedule.step()
    after = save("after.pth", 12)

    rows = {
        row["name"]: row
        for row in ask("diff", folder / "before.pth", folder / "after.pth", status=1)["tensors"]
    }
    expect(
        "fine-tune: every status",
        {name: row["status"] for name, row in rows.items()},
        {name: "identical" if torch.equal(a, after[name]) else "changed" for name, a in before.items()},
    )
    wrong = []
    for name, a in before.items():
        b = after[name]
        expected = {
            "max_abs": (b - a).abs().max().item(),
            "rel_l2": norm(b - a) / norm(a) if norm(a) else None,
            "cosine": (a * b).sum().item() / norm(a) / norm(b) if norm(a) and norm(b) else None,
        }
        wrong += disagreements(name, rows[name], expected)
    expect("fine-tune: every figure", wrong, [])
    findings = ask("check", folder / "after.pth")["findings"]
    frozen = {f"model/{name}" for name, p in network.named_parameters() if not p.requires_grad}
    noted = {finding["path"] for finding in findings if finding["code"] == "never_stepped"}
    expect("fine-tune: only frozen layers are noted as never stepped", noted - frozen, set())


def check_all(folder):
    torch.manual_seed(0)
    for model in PARAMETERS:
        check_count(model, downloaded(model), "as downloaded")
    check_statistics(GPT2)
    check_statistics(RESNET50)
    check_fine_tune(folder)

    resnet = timm.create_model(RESNET18.split("/")[1], pretrained=True)
    images, labels = gratings(4)
    check_resaved(
        RESNET18, resnet, torch.nn.functional.cross_entropy(resnet(images), labels), folder / "resnet18.pth"
    )
    gpt2 = transformers.GPT2LMHeadModel.from_pretrained(GPT2)
    tokens = torch.randint(50257, (1, 16))
    check_resaved(GPT2, gpt2, gpt2(tokens, labels=tokens).loss, folder / "gpt2.pth")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check_all(Path(sys.argv[2] if len(sys.argv) > 2 else scratch))
