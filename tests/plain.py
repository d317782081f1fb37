"""The protocol again from stock torch modules, sharing no code with the package. Tests and benchmarks compare to it."""

import math

import torch
from torch import nn

PAD, START, END = 0, 2, 3


class PlainTransformer(nn.Module):
    """`nn.Transformer` with the weights of one of our models. Tensors are [position, sentence]."""

    def __init__(self, weights, heads, dropout=0.0, inner_dropout=False):
        super().__init__()
        vocabulary, self.width = weights["output.weight"].shape
        depth = sum(name.startswith("encoder.") and name.endswith("up.weight") for name in weights)
        self.source = nn.Embedding.from_pretrained(weights["source_embedding.weight"].clone(), freeze=False)
        self.target = nn.Embedding.from_pretrained(weights["target_embedding.weight"].clone(), freeze=False)
        self.dropout = nn.Dropout(dropout)
        self.core = nn.Transformer(self.width, heads, depth, depth, 4 * self.width, dropout, norm_first=True)
        self.output = nn.Linear(self.width, vocabulary)

        def load(module, name):
            module.load_state_dict({part: weights[f"{name}.{part}"] for part in ("weight", "bias")})

        def load_attention(module, norm, name):
            for part in ("weight", "bias"):
                no_bias = torch.zeros(self.width)
                fused = torch.cat([weights.get(f"{name}.{role}.{part}", no_bias) for role in ("query", "key", "value")])
                getattr(module, f"in_proj_{part}").data.copy_(fused)
            load(module.out_proj, f"{name}.out")
            load(norm, f"{name}.norm")
            module.dropout *= inner_dropout

        load(self.output, "output")
        for side in ("encoder", "decoder"):
            load(getattr(self.core, side).norm, f"{side}_norm")
            for number, layer in enumerate(getattr(self.core, side).layers):
                name = f"{side}.{number}"
                load_attention(layer.self_attn, layer.norm1, f"{name}.attention")
                if side == "decoder":
                    load_attention(layer.multihead_attn, layer.norm2, f"{name}.cross_attention")
                load(layer.norm3 if side == "decoder" else layer.norm2, f"{name}.feed_forward.norm")
                load(layer.linear1, f"{name}.feed_forward.up")
                load(layer.linear2, f"{name}.feed_forward.down")
                layer.dropout.p *= inner_dropout
        self.positions = torch.tensor(
            [
                [(math.cos if i % 2 else math.sin)(p / 10_000 ** (i // 2 * 2 / self.width)) for i in range(self.width)]
                for p in range(512)
            ]
        )[:, None]

    def embed(self, table, tokens):
        return self.dropout(table(tokens) * math.sqrt(self.width) + self.positions[: len(tokens)])

    def forward(self, source, prefix):
        padding = (source == PAD).T
        hidden = self.core(
            self.embed(self.source, source),
            self.embed(self.target, prefix),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(len(prefix)),
            src_key_padding_mask=padding,
            memory_key_padding_mask=padding,
        )
        return self.output(hidden)

    @torch.no_grad()
    def translate(self, tokens):
        """One sentence, with the whole prefix run again at each step."""
        source, prefix = torch.tensor(tokens)[:, None], [START]
        for _ in range(2 * len(tokens) + 10):
            token = int(self(source, torch.tensor(prefix)[:, None])[-1, 0].argmax())
            if token == END:
                break
            prefix.append(token)
        return prefix[1:]


def train(model, optimizer, batches, rates, smoothing=0.1):
    """Returns the number of target tokens."""
    model.train()
    tokens = 0
    for ((source, prefix), labels), rate in zip(batches, rates, strict=False):
        target = torch.zeros_like(prefix).masked_scatter(prefix != PAD, labels)
        logits = model(source, prefix).flatten(0, 1)
        loss = nn.functional.cross_entropy(logits, target.flatten(), ignore_index=PAD, label_smoothing=smoothing)
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        tokens += len(labels)
    return tokens
