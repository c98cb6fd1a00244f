"""Writes resources/onnx/operators.json from the installed onnx package.

Run it after upgrading onnx to teach `onnx-build` and `onnx-op` the new opsets.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.defs import OpSchema

TARGET = Path(__file__).parent.parent / "resources" / "onnx" / "operators.json"
UNBOUNDED = 2**31 - 1


def plain(value: Any) -> Any:
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(str(np.float32(value)))
    return value.decode() if isinstance(value, bytes) else value


def attribute(schema: OpSchema.Attribute) -> dict[str, Any]:
    described: dict[str, Any] = {"type": str(schema.type).rpartition(".")[2].lower()}
    if schema.required:
        described["required"] = True
    if schema.default_value.type != onnx.AttributeProto.UNDEFINED:
        described["default"] = plain(onnx.helper.get_attribute_value(schema.default_value))
    return described


def parameters(formals: Any, fewest: int, most: int) -> dict[str, Any]:
    """A name ends in "?" if it is optional, and in "..." if it repeats."""
    marks = {"Single": "", "Optional": "?", "Variadic": "..."}
    described = {"names": [formal.name + marks[formal.option.name] for formal in formals], "min": fewest}
    return described if most == UNBOUNDED else {**described, "max": most}


def operators() -> list[dict[str, Any]]:
    """One entry for each run of an operator's versions that differ in nothing that we check."""
    entries: list[dict[str, Any]] = []
    previous = None
    schemas = onnx.defs.get_all_schemas_with_history()
    for schema in sorted(schemas, key=lambda each: (each.domain, each.name, each.since_version)):
        entry = {
            "name": schema.name,
            "domain": schema.domain,
            "deprecated": schema.deprecated,
            "inputs": parameters(schema.inputs, schema.min_input, schema.max_input),
            "outputs": parameters(schema.outputs, schema.min_output, schema.max_output),
            "attributes": {name: attribute(each) for name, each in sorted(schema.attributes.items())},
        }
        if entry != previous:
            entries.append(
                {**{key: part for key, part in entry.items() if part}, "since": schema.since_version}
            )
        previous = entry
    return entries


def ir_versions() -> list[int]:
    """The IR version that opset 1, 2, ... needs."""
    known = {
        opset: ir for (domain, opset), ir in onnx.helper.OP_SET_ID_VERSION_MAP.items() if domain == "ai.onnx"
    }
    return [known.get(opset, 3) for opset in range(1, onnx.defs.onnx_opset_version() + 1)]


def main() -> None:
    lines = ",\n".join(json.dumps(entry, separators=(",", ":"), allow_nan=False) for entry in operators())
    head = f'"onnx":"{onnx.__version__}",\n"ir_versions":{ir_versions()}'
    TARGET.write_text(f'{{{head},\n"operators":[\n{lines}\n]}}\n')


if __name__ == "__main__":
    main()
