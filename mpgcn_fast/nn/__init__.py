"""The models as torch modules. Activations are channels last: [batch, frames, nodes, channels]."""

from mpgcn_fast.nn.attention import PersonAttention
from mpgcn_fast.nn.continuous import ContinuousMPGCN
from mpgcn_fast.nn.fused.dispatch import fused_ops
from mpgcn_fast.nn.fused.kernels import empty_cache
from mpgcn_fast.nn.fused.usable import GPU_CHECKS
from mpgcn_fast.nn.girn.model import GIRN
from mpgcn_fast.nn.graph_conv import PanoramicGraphConv
from mpgcn_fast.nn.mpgcn import MPGCN, Block
from mpgcn_fast.nn.self_check import check_fused_ops
from mpgcn_fast.nn.storage import load, save
from mpgcn_fast.nn.temporal import MultiScaleTemporalConv

GPU_CHECKS.append(check_fused_ops)

__all__ = [
    "GIRN",
    "MPGCN",
    "Block",
    "ContinuousMPGCN",
    "MultiScaleTemporalConv",
    "PanoramicGraphConv",
    "PersonAttention",
    "empty_cache",
    "fused_ops",
    "load",
    "save",
]
