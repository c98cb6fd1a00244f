"""Lets MindTorch 0.4.0 load on MindSpore 2.5. Import it first.

While loading, MindTorch wraps the graph compiler's overloads of `**` between a tensor and a list or
tuple, which MindSpore 2.5 no longer has. PyNative mode never calls them.
"""

from mindspore.ops.composite.multitype_ops.pow_impl import pow_

for operands in (("Tuple", "Tensor"), ("Tensor", "Tuple"), ("List", "Tensor"), ("Tensor", "List")):
    pow_.register(*operands)(lambda base, exponent: NotImplemented)
