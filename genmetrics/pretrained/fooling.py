"""`genmetrics fool`: edit pretrained models, and measure each edited model's loss beside its metrics."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from genmetrics.metrics.catalogue import needing_only
from genmetrics.metrics.layer import Layer
from genmetrics.metrics.values import Row, evaluate, summarise
from genmetrics.pretrained import heldout
from genmetrics.pretrained.blocks import OBJECTIVE, Heads, all_heads, blocks, product_eigenvalues
from genmetrics.pretrained.edits import EDITS
from genmetrics.pretrained.folders import fetched, for_each_model, local_revision, model_type
from genmetrics.pretrained.series import load_pretrained
from genmetrics.pretrained.survey import task_heads
from genmetrics.system.files import write_bytes
from genmetrics.system.locations import results_folder
from genmetrics.translation.corpora import newstest2014
from genmetrics.weights.matrices import load_weights

EDITED = ("distilbert/distilgpt2", "EleutherAI/pythia-70m")
EVERY_NTH_PASSAGE = 5
RANDOM_DRAWS = 10  # one draw can rank a short series by luck
METRICS = needing_only("vectors", "shuffle")
PRODUCT_METRICS = [m for m in needing_only() if m.name != "mp_softrank"]  # a product has no Marchenko-Pastur bulk


def product_metrics(layers: Sequence[Heads]) -> dict[str, float]:
    """The metrics of a model, with its heads' products in place of its matrices."""
    rows = [
        evaluate(Layer(values, (heads.value.shape[2], len(values))), PRODUCT_METRICS)
        for heads in layers
        for values in product_eigenvalues(heads).numpy()
    ]
    return summarise(rows, PRODUCT_METRICS)[0]


def product_rows(model: Any) -> list[dict[str, Any]]:
    """For the trained heads, and for Gaussian ones of the same shapes and norms, which show what size alone does."""
    layers, random = all_heads(model), torch.Generator().manual_seed(0)

    def noise(like: torch.Tensor) -> torch.Tensor:
        return like.square().mean().sqrt() * torch.randn(like.shape, generator=random)

    def untrained(heads: Heads) -> Heads:
        norm = torch.nn.RMSNorm(heads.value.shape[2]).requires_grad_(False)
        return Heads(norm, noise(heads.value), None, noise(heads.output))

    sizes = {"heads": sum(h.output.shape[0] * h.output.shape[1] for h in layers), "head_size": layers[0].value.shape[1]}
    return [{"weights": "trained", "draw": 0, **sizes, **product_metrics(layers)}] + [
        {"weights": "random", "draw": draw, **sizes, **product_metrics(list(map(untrained, layers)))}
        for draw in range(1, RANDOM_DRAWS + 1)
    ]


def edit_rows(model: Any, examples: Sequence[heldout.Example]) -> Iterator[dict[str, Any]]:
    """Each edit starts from the original weights. The matrices are those of the survey."""
    parts, left_out = blocks(model), task_heads(model)
    original = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    first = heldout.collate(examples[:1])[0]
    logits = heldout.model_logits(model, first).log_softmax(-1)
    unedited: dict[str, tuple[np.ndarray, Row]] = {}

    def measured(name: str, values: np.ndarray) -> Row:
        if name in unedited and np.array_equal(values, unedited[name][0]):
            return unedited[name][1]
        row = evaluate(Layer.of(values, with_vectors=True), METRICS)
        if name not in unedited:
            unedited[name] = values.copy(), row
        return row

    for name, edit in EDITS.items():
        if name == "spread units" and parts[0].linear_up is None:  # a factor does not pass through a GELU
            continue
        for strength in edit.strengths:
            edit.apply(parts, strength, torch.Generator().manual_seed(0))
            nats, tokens = heldout.passage_losses(model, examples)
            moved = (heldout.model_logits(model, first).log_softmax(-1) - logits).abs().max()
            rows = [measured(m.name, m.read()) for m in load_weights(model, exclude=left_out).matrices]
            yield (
                {"keeps": edit.keeps, "edit": name, "strength": strength}
                | {"loss": sum(nats) / sum(tokens), "output_change": float(moved)}
                | summarise(rows, METRICS)[0]
                | {f"product_{key}": value for key, value in product_metrics(all_heads(model)).items()}
            )
            model.load_state_dict(original)


def _store(path: Path, hub_id: str, revision: str, rows: list[dict[str, Any]]) -> None:
    """In place of the model's earlier rows, and beside those of other models."""
    table = pd.DataFrame([{"hub_id": hub_id, "revision": revision} | row for row in rows])
    if path.exists():
        known = pd.read_csv(path, converters={"hub_id": str, "revision": str})
        table = pd.concat([known[known["hub_id"] != hub_id], table]).sort_values("hub_id", kind="stable")
    write_bytes(path, table.to_csv(index=False, float_format="%.8g", lineterminator="\n").encode())


def _fool_one(hub_id: str, with_edits: bool, store: Path, report: Callable[[str], None]) -> None:
    with fetched(hub_id, with_edits) as folder:
        kind = model_type(folder, OBJECTIVE)
        model, revision = heldout.load_language_model(folder, OBJECTIVE[kind]), local_revision(hub_id) or folder.name
        _store(store / "products.csv", hub_id, revision, product_rows(model))
        if with_edits:
            blocks(model)
            texts = heldout.passages(newstest2014().target)[::EVERY_NTH_PASSAGE]
            rows = []
            for row in edit_rows(model, heldout.load_examples(folder, "causal", model, texts)):
                report(f"  {row['edit']} {row['strength']:g}: loss {row['loss']:.4f}, pl_alpha {row['pl_alpha']:.3f}")
                rows.append(row)
            _store(store / "edits.csv", hub_id, revision, rows)


def fool(hub_ids: Sequence[str], out: Path | None, products_only: bool, report: Callable[[str], None]) -> Path:
    """By default the book's models: the edits on two, and the products on its measured causal and T5 series."""
    store = results_folder(out) / "pretrained"
    surveyed = [] if hub_ids else load_pretrained().query("measured and objective in ['causal', 'span']")["hub_id"]
    edited = () if products_only else hub_ids or EDITED
    for_each_model([*(hub_ids or EDITED), *surveyed], lambda one: _fool_one(one, one in edited, store, report), report)
    return store
