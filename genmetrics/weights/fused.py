"""Where query, key and value lie in a weight that stores all three."""

import re
from typing import Any

import numpy as np

FUSED = re.compile(r"(^|\.)(in_proj_weight|(c_attn|\w*qkv\w*|query_key_value|W_pack)(\.weight)?)$", re.IGNORECASE)
THIRDS = {"mpt", "modernbert", "baichuan", "nomic_bert"}
INTERLEAVED = {"gpt_neox", "bloom", "persimmon"}


def _layout(config: dict[str, Any]) -> tuple[int, int, int] | None:
    """The rows are so many groups, each with so many query heads and then so many key and as many value heads."""
    kind = config.get("model_type")
    heads = next((config[key] for key in ("num_attention_heads", "n_head", "n_heads") if config.get(key)), None)
    if heads is None:
        return None
    if kind in THIRDS:
        return 1, heads, heads
    if kind in INTERLEAVED:
        return heads, 1, 1
    if kind == "phi3":
        return 1, heads, config.get("num_key_value_heads") or heads
    if kind == "falcon" and config.get("new_decoder_architecture"):
        groups = config.get("num_kv_heads") or heads
        return groups, heads // groups, 1
    if kind in ("falcon", "gpt_bigcode"):
        return (1, heads, 1) if config.get("multi_query", True) else (heads, 1, 1)
    return None


def split_rows(name: str, shape: tuple[int, int], config: dict[str, Any]) -> dict[str, np.ndarray] | None:
    """The rows of each part of a fused weight of shape outputs × inputs, or None if its layout is not known."""
    layout = _layout(config)
    if (name.endswith("in_proj_weight") or ("c_attn" in name and layout is None)) and shape[0] == 3 * shape[1]:
        layout = 1, 1, 1
    if layout is None or shape[0] % (layout[0] * (layout[1] + 2 * layout[2])):
        return None
    groups, queries, keys = layout
    rows = np.arange(shape[0]).reshape(groups, queries + 2 * keys, -1)
    parts = np.split(rows, [queries, queries + keys], axis=1)
    return {role: part.ravel() for role, part in zip(("query", "key", "value"), parts, strict=True)}
