"""What is recorded, in which order and under which names: the same in every framework."""

import collections
import dataclasses
import inspect

import ckptview_trace
import pytest


def test_layers_are_recorded_in_order_of_execution(kit, trace):
    block = kit.layer(lambda self, x: self.inner(x) + 1, inner=kit.doubler())
    model = kit.layer(lambda self, x: self.last(self.block(x)), last=kit.doubler(), block=block)
    with trace.of(model):
        model(kit.tensor(3))
    assert [(name, trace[name]) for name in trace.names] == [
        ("model:input", [3]),
        ("block:input", [3]),
        ("block.inner:input", [3]),
        ("block.inner:output", [6]),
        ("block:output", [7]),
        ("last:input", [7]),
        ("last:output", [14]),
        ("model:output", [14]),
    ]


def test_metadata_describes_each_record(kit, trace):
    model = kit.layer(lambda self, x: self.fc(self.fc(x)), fc=kit.doubler())
    with trace.of(model):
        model(kit.tensor(1))
    assert trace.file.metadata()["ckptview_trace"] == "1"
    assert trace.file.metadata()["framework"].split()[0] == kit.name
    assert trace.records[0] == {
        "name": "model:input",
        "layer": "",
        "class": "Layer",
        "kind": "input",
        "call": 1,
    }
    assert trace.records[4] == {
        "name": "fc#2:output",
        "layer": "fc",
        "class": "Layer",
        "kind": "output",
        "call": 2,
    }


def test_a_layer_shared_under_two_names_counts_its_calls_under_the_first(kit, trace):
    shared = kit.doubler()
    model = kit.layer(lambda self, x: self.second(self.first(x)), first=shared, second=shared)
    with trace.of(model):
        model(kit.tensor(1))
    assert trace.names[1:-1] == ["first:input", "first:output", "first#2:input", "first#2:output"]
    assert (trace["first:output"], trace["first#2:output"]) == ([2], [4])


def test_a_recursive_call_keeps_its_own_number(kit, trace):
    model = kit.layer(lambda self, x, depth: self(x + 1, depth - 1) * 2 if depth else x)
    with trace.of(model):
        model(kit.tensor(1), 1)
    assert trace.names == ["model:input", "model#2:input", "model#2:output", "model:output"]
    assert (trace["model#2:output"], trace["model:output"]) == ([2], [4])


def test_values_are_copied_before_an_in_place_layer_overwrites_them(kit, trace):
    def overwrite(self, x):
        x[0] = 0
        return x

    model = kit.layer(lambda self, x: self.zero(self.fc(x)), fc=kit.doubler(), zero=kit.layer(overwrite))
    with trace.of(model):
        model(kit.tensor(1, 2))
    assert (trace["fc:output"], trace["zero:input"], trace["zero:output"]) == ([2, 4], [2, 4], [0, 4])


def test_nested_outputs_are_named_by_the_way_to_them(kit, trace):
    pair = collections.namedtuple("Pair", "first second")
    box = dataclasses.make_dataclass("Box", ["content"])
    model = kit.layer(lambda self, x: (x, None, {"logits": [x + 1, "text"]}, pair(7, x + 2), box(x + 3)))
    with trace.of(model):
        model(kit.tensor(0))
    assert [(name, trace[name]) for name in trace.names[1:]] == [
        ("model:output[0]", [0]),
        ("model:output[2][logits][0]", [1]),
        ("model:output[3][1]", [2]),
        ("model:output[4][content]", [3]),
    ]


def test_arguments_are_indexed_only_when_several_hold_tensors(kit, trace):
    model = kit.layer(lambda self, x, y=None, mask=None: x)
    with trace.of(model):
        model(kit.tensor(1), None)
        model(x=kit.tensor(2))
        model(kit.tensor(3), kit.tensor(4), mask=kit.tensor(5))
    assert [(name, trace[name]) for name in trace.names if ":input" in name] == [
        ("model:input", [1]),
        ("model#2:input", [2]),
        ("model#3:input[0]", [3]),
        ("model#3:input[1]", [4]),
        ("model#3:input[mask]", [5]),
    ]


def test_a_container_that_holds_itself_is_walked_once(kit, trace):
    def forward(self, x):
        result = {1: x, "1": x + 1}
        result["again"] = result
        return result

    model = kit.layer(forward)
    with trace.of(model):
        model(kit.tensor(0))
    assert [trace[name] for name in trace.names[1:]] == [[0], [1]]


def test_a_child_called_model_does_not_collide_with_the_root(kit, trace):
    model = kit.layer(lambda self, x: self.model(x) + 1, model=kit.doubler())
    with trace.of(model):
        model(kit.tensor(1))
    assert trace.names == ["(model):input", "model:input", "model:output", "(model):output"]


def test_weights_come_just_before_their_layers_first_call(kit, trace):
    fc = kit.layer(lambda self, x: x * self.weight, weight=kit.parameter(5))
    model = kit.layer(lambda self, x: self.fc(self.fc(self.pre(x))), fc=fc, pre=kit.doubler())
    with trace.of(model, weights=True):
        model(kit.tensor(1))
    assert trace.names[2:7] == ["pre:output", "fc.weight", "fc:input", "fc:output", "fc#2:input"]
    assert (trace.records[3]["kind"], trace.records[3]["layer"], trace["fc.weight"]) == (
        "parameter",
        "fc",
        [5],
    )


def test_weights_of_a_layer_that_never_runs_come_before_the_parent_that_borrows_them(kit, trace):
    lender = kit.layer(lambda self, x: x, weight=kit.parameter(5))
    block = kit.layer(lambda self, x: x * self.lender.weight, lender=lender)
    model = kit.layer(lambda self, x: self.block(x), block=block)
    with trace.of(model, weights=True):
        model(kit.tensor(1))
    assert trace.names[:3] == ["model:input", "block.lender.weight", "block:input"]


def test_weights_are_left_out_by_default(kit, trace):
    model = kit.layer(lambda self, x: x * self.weight, weight=kit.parameter(5))
    with trace.of(model):
        model(kit.tensor(1))
    assert trace.names == ["model:input", "model:output"]


def test_the_types_switch_stores_python_types(kit, trace):
    model, x = kit.doubler(), kit.tensor(1)
    with trace.of(model, types=True):
        model(x)
    assert trace.records[0]["type"] == f"{type(x).__module__}.{type(x).__name__}"


def test_show_prints_shape_dtype_and_figures(kit, capsys):
    model = kit.doubler()
    with ckptview_trace.trace(model, show=True):
        model(kit.tensor(-1, 0.5, 5))
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()] == [
        "model:input [3] float32 min -1 max 5 mean 1.5",
        "model:output [3] float32 min -2 max 10 mean 3",
    ]


def test_hooks_are_removed_afterwards(kit):
    model = kit.layer(lambda self, x: self.fc(x), fc=kit.doubler())
    with ckptview_trace.trace(model) as records:
        model(kit.tensor(1))
    model(kit.tensor(1))
    assert len(records) == 4
    assert kit.method not in vars(model) and kit.method not in vars(model.fc)


def test_an_exception_removes_the_hooks_and_leaves_the_old_file(kit, trace):
    trace.path.write_bytes(b"old")
    model = kit.layer(lambda self, x: 1 / 0)
    with pytest.raises(ZeroDivisionError), trace.of(model):
        model(kit.tensor(1))
    assert kit.method not in vars(model)
    assert [path.read_bytes() for path in trace.path.parent.iterdir()] == [b"old"]


def test_a_method_that_the_user_patched_is_traced_and_put_back(kit, trace):
    model = kit.doubler()
    patch = vars(model)[kit.method] = lambda x: x * 3
    with trace.of(model):
        model(kit.tensor(1))
    assert trace["model:output"] == [3]
    assert vars(model)[kit.method] is patch


def test_a_hooked_method_keeps_its_signature_and_is_recorded_when_called_directly(kit, trace):
    model = kit.doubler()
    with trace.of(model):
        method = getattr(model, kit.method)
        assert list(inspect.signature(method).parameters) == ["x"]
        method(kit.tensor(1))
    assert trace["model:output"] == [2]


def test_a_block_in_which_nothing_ran_is_an_error(kit, trace):
    with pytest.raises(RuntimeError, match="no layer ran"), trace.of(kit.doubler()):
        pass
    assert not trace.path.exists()


def test_only_a_model_can_be_traced():
    with pytest.raises(TypeError, match="not a dict"), ckptview_trace.trace({}):
        pass
