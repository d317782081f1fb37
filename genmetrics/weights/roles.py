"""What a matrix does and where it lies, read from its name.

To teach it another architecture, add its names to `RULES`. A name that no rule knows has the role `other`.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

ROLES = ("embedding", "query", "key", "value", "attention_output", "gate", "up", "down", "head", "other")
TOKEN_TABLE = re.compile(r"\b(embed_tokens|wte|shared|(word_|tok_)?embeddings?|embed_in|token_embd)\.weight$")


class Rule(NamedTuple):
    """The patterns are matched against the end of a name's `_outline`, from the start of one of its parts."""

    role: str
    pattern: str
    beside: str = ""  # if given, the rule holds only in a model with some name that contains this


ATTENTION = r"\w*(attn|attention)\w*(\.self)?"
FORWARD = r"(mlp\w*|ffns?|ff|feed_?forward|\w*experts?|dense\w+dense)"
HAS_ATTENTION = "attn|attention"

# The first rule that matches decides.
RULES = [
    Rule("other", r"(mlp|\w*moe|feed_?forward|ffn)\.gate|router(\.\w+)?", beside="experts"),  # it chooses the experts
    Rule("other", r"attn_rot_embd"),
    Rule("up", r"feed_forward\.key"),  # RWKV
    Rule("down", r"feed_forward\.value"),
    Rule("query", r"(q|query)(_?(proj|lin|head|net|attn))?|w_?q|(to|linear|(cross_)?attn)_q"),
    Rule("key", r"(k|key)(_?(proj|lin|head|net))?|w_?k|(to|linear|(cross_)?attn)_k"),
    Rule("value", r"(v|value)(_?(proj|lin|head|net))?|w_?v|(to|linear|(cross_)?attn)_v"),
    Rule("attention_output", rf"{ATTENTION}\.((out|output|o|c|post)_?(proj|lin|net)?|dense|proj|w_?o|output\.dense)"),
    Rule("attention_output", r"o_proj|to_out|(cross_)?attn_(o|out|output)"),
    Rule("gate", r"gate(_proj)?|wi_0|ffn_gate(_(sh|ch)?exps?)?"),
    Rule("gate", r"w1", beside=r"\b(w3|v1)\b"),
    Rule("gate", r"mlp\.w2", beside=r"mlp\.c_proj"),  # the first Qwen
    Rule("up", r"up(_proj)?|wi_1|ffn_up(_(sh|ch)?exps?)?|c_fc|fc_in|dense_h_to_4h|intermediate[._]dense"),
    Rule("up", rf"{FORWARD}\.(wi|w_?1|w3|v1|(fc|lin|linear|layer)_?1)|albert_layers\.ffn"),
    Rule("down", r"down(_proj)?|ffn_down(_(sh|ch)?exps?)?|fc_out|\w*moe\.output_linear|dense_4h_to_h|ffn_output"),
    Rule("down", rf"{FORWARD}\.(wo|w_?2|c_proj|(fc|lin|linear|layer)_?2)"),
    Rule("up", r"fc1|linear1", beside=HAS_ATTENTION),
    Rule("down", r"fc2|linear2|output[._]dense", beside=HAS_ATTENTION),
    Rule("head", r"\w*lm_head(\.decoder)?|embed_out|unembed\w*|predictions\.decoder|vocab_projector|pred_layer\.proj"),
    Rule("head", r"lm_loss|proj_out|qa_outputs|^(\w+\.)?(head|output(_layer|_projection)?|score|fc)"),
    Rule("head", r"classifier|(classifier|classification_head)\.out_proj|head\.fc"),
    Rule("head", r"^(decoder|generator(\.proj)?)", beside="emb"),
    Rule("embedding", r"wte|wpe|shared|token_types|transformer\.w|embed_(in|tokens|positions)"),
    Rule("embedding", r"(\w+_)?(emb|embd|embed|embeddings?)|patch_embed\w*\.proj\w*"),
]
_PATTERNS = [re.compile(rf"(^|\.)({rule.pattern})$") for rule in RULES]
_FILLER = re.compile(r"\d+|expert_\d+|weight|kernel(:0)?|base_layer")
_NUMBERED = re.compile(
    r"(?:(?<![a-z])(?:h|blk|layer(?:_\.)?|layers|stages|encoders?|decoders?)|blocks?)[./_]?(\d+)(?![^./])",
    re.IGNORECASE,
)
_ANY_NUMBER = re.compile(r"(?:^|(?<!experts)[./]|(?<=weight_.._)l)(\d+)(?:[./]|$|_reverse)")


def _outline(name: str) -> str:
    """`h/3/MLP/fc1/kernel` as `h.mlp.fc1`."""
    return ".".join(part for part in re.split(r"[./]", name.lower()) if not _FILLER.fullmatch(part))


def roles_of(names: Iterable[str]) -> dict[str, str]:
    """The role of each of a model's matrices. Give all its names: some mean one thing or another by their company."""
    outlines = {name: _outline(name) for name in names}
    kinds = set(outlines.values())
    company = " ".join(kinds)
    rules = [(r.role, pattern) for r, pattern in zip(RULES, _PATTERNS, strict=True) if re.search(r.beside, company)]
    roles = {kind: next((role for role, pattern in rules if pattern.search(kind)), "other") for kind in kinds}
    return {name: roles[outline] for name, outline in outlines.items()}


def _block_match(name: str) -> re.Match[str] | None:
    return _NUMBERED.search(name) or _ANY_NUMBER.search(name)


def block_of(name: str) -> int | None:
    """The number of the block that a matrix lies in; where blocks are nested, the outer one."""
    return int(match[1]) if (match := _block_match(name)) and len(match[1]) < 10 else None


def stack_of(name: str) -> str:
    """The name up to its block's number, which tells an encoder's blocks from a decoder's."""
    return name[: match.start(1)].rstrip("./_") if (match := _block_match(name)) else ""


def kind_of(name: str) -> str:
    """What a matrix shares with its counterparts in other blocks and other experts: its name but for their numbers."""
    if match := _block_match(name):
        name = f"{name[: match.start(1)]}*{name[match.end(1) :]}"
    return re.sub(r"((?:^|[./])(?:expert_)?)\d+(?![^./])", r"\1*", name)
