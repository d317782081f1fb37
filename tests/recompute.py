"""Every measured column of a stored row again, from the saved weights by a plain route that shares no code with it.

SVD replaces the Gram matrix, SciPy's optimisers replace our fits, `nn.Transformer` runs one sentence at a time with no
cache, and Brent's method replaces the secant search. Only the text, the tokenizers and the seeds are taken over.

    python tests/recompute.py FOLDER      checks the last epoch of the first run with kept weights
"""

import math
import sys
from pathlib import Path

import brute_force
import numpy as np
import pandas as pd
import sacrebleu
import sentencepiece
import torch
from plain import PlainTransformer
from safetensors.torch import load_file
from scipy import integrate, optimize, spatial, special, stats

NOISE_SEED = 0x5EED_9AC7


def fits(x, convention, rule):
    x = x[x > 1e-7 * x[-1]]
    counts, edges = np.histogram(np.log10(x), 100)
    peak = 10 ** edges[counts.argmax()]
    window = sorted({v for v in x if 0.95 * peak <= v <= 1.05 * peak})[:-1] or [x[np.abs(np.log(x / peak)).argmin()]]
    row = {}
    for family in ("pl", "e_tpl", "exp") if rule == "peak" else ("e_tpl", "exp"):
        candidates = x[:-1] if family == "pl" else window if rule == "peak" else [x[len(x) // 2]]
        if (best := brute_force.search(x, candidates, family, convention)) is None:
            continue
        distance, xmin, exponent, rate = best
        if family == "pl":
            row |= {"pl_alpha": exponent, "pl_ks_distance": distance, "alpha_weighted": exponent * np.log10(x[-1])}
            row["log_alpha_norm"] = special.logsumexp(exponent * np.log(x)) / np.log(10)
        else:
            row |= {f"{family}_lambda": rate, f"{family}_lambda_scaled": rate}
        if family == "e_tpl":
            row |= {"e_tpl_beta": exponent, "e_tpl_ks_distance": distance, "xmin": xmin}
            row["e_tpl_beta_at_limit"] = float(exponent < 1 + 1e-6)
    return row


def bulk_edge(x, ratio):
    low, high = (1 - ratio**0.5) ** 2, (1 + ratio**0.5) ** 2

    def share(top):
        return integrate.quad(lambda v: ((high - v) * (v - low)) ** 0.5 / (2 * np.pi * ratio * v), low, top)[0]

    return np.median(x) / optimize.brentq(lambda top: share(top) - 0.5, low + 1e-9, high) * high


def least_open_distance(x, highest):
    found = []
    for tail in (x[first:] for first in range(len(x) - 1) if x[first] <= highest):
        alpha = 1 + len(tail) / np.log(tail / tail[0]).sum()
        found.append((np.abs(1 - (tail / tail[0]) ** (1 - alpha) - np.arange(len(tail)) / len(tail)).max(), alpha))
    return min(found)[1]


def matrix_row(w, w0):
    left, singular, right = np.linalg.svd(w, full_matrices=False)
    x, vectors = singular[::-1] ** 2, (right if w.shape[0] >= w.shape[1] else left.T)[::-1]
    shuffled = np.random.default_rng(0).permutation(w.ravel()).reshape(w.shape)
    kept = x[x > 1e-7 * x[-1]]
    half = kept[len(kept) // 2 :]
    counts, edges = np.histogram(np.log10(kept), 100)
    moved = np.linalg.svd(w - w0, compute_uv=False)[::-1] ** 2
    row = fits(x, "published", "peak") | {
        "F": (w**2).sum(),
        "S": x[-1],
        "fro_dist": ((w - w0) ** 2).sum(),
        "dist_spec_init": np.linalg.norm(w - w0, 2) ** 2,
        "stable_rank": x.sum() / x[-1],
        "mp_softrank": min(1, bulk_edge(x, min(w.shape) / max(w.shape)) / x[-1]),
        "entropy": stats.entropy(x) / np.log(len(kept)),
        "rand_distance": spatial.distance.jensenshannon(x, np.linalg.svd(shuffled, compute_uv=False)[::-1] ** 2),
        "hill_alpha": 1 + len(half) / np.log(half / half[0]).sum(),
        "alpha_peak": least_open_distance(kept, 1.5 * 10 ** edges[counts.argmax()]),
        "update_alpha": fits(moved, "published", "peak")["pl_alpha"],
        "update_rank": moved.sum() / moved[-1],
    }
    if "xmin" in row:
        entropies = pd.Series([stats.entropy(np.histogram(vector, 100)[0]) for vector in vectors])
        row["tail_mean_vec_entropy"] = entropies[x >= row["xmin"]].mean()
        row["bulk_mean_vec_entropy"] = entropies[x < row["xmin"]].mean()
    row |= {f"{name}_median": value for name, value in fits(x, "published", "median").items()}
    row |= {f"{name}_textbook": value for name, value in fits(x, "textbook", "peak").items()}
    return {name: value * x.mean() if "scaled" in name else value for name, value in row.items()}, x


def path_norm(weights, depth):
    """With one position every attention weight is 1, so a layer is its value and output matrices."""
    squared = {name: tensor.double() ** 2 for name, tensor in weights.items()}

    def norm(name, x):
        return x * squared[f"{name}.weight"] + squared[f"{name}.bias"]

    def linear(name, x):
        return squared[f"{name}.weight"] @ x + squared[f"{name}.bias"]

    memory = None
    for side in ("encoder", "decoder"):
        x = torch.ones(weights["output.weight"].shape[1], dtype=torch.float64)
        for at in (f"{side}.{layer}" for layer in range(depth)):
            x = x + linear(f"{at}.attention.out", linear(f"{at}.attention.value", norm(f"{at}.attention.norm", x)))
            if side == "decoder":
                x = x + linear(f"{at}.cross_attention.out", linear(f"{at}.cross_attention.value", memory))
            x = x + linear(
                f"{at}.feed_forward.down", linear(f"{at}.feed_forward.up", norm(f"{at}.feed_forward.norm", x))
            )
        memory = norm(f"{side}_norm", x)
    return float(linear("output", memory).sum())


@torch.no_grad()
def recompute(folder, stored, corpus):
    """`stored` is the row of a run's last epoch. Returns the new values, and the eigenvalues per matrix."""
    kept = Path(folder, "weights", stored["run"])
    weights, initial = (load_file(kept / f"epoch-{epoch:02d}.safetensors") for epoch in (stored["epoch"], 0))
    source, target = (
        sentencepiece.SentencePieceProcessor(str(next(Path(folder).glob(f"corpora/{stored['corpus']}-*/{side}.model"))))
        for side in ("source", "target")
    )
    heads, m = stored["width"] // stored["head_size"], stored["samples"]
    order = np.random.default_rng(stored["seed"]).permutation(len(corpus.train))[:m]
    train = [(corpus.train.source[i], corpus.train.target[i]) for i in order]

    def forced(model, pairs):
        """Logits and labels, from sentences run alone or with others of exactly their lengths."""
        groups = {}
        for german, english in pairs:
            ids = [*source.encode(german), 3], [2, *target.encode(english), 3]
            groups.setdefault(tuple(map(len, ids)), []).append(ids)
        logits, labels = [], []
        for group in groups.values():
            german, english = (torch.tensor(side).T for side in zip(*group, strict=True))
            logits.append(model(german, english[:-1]).flatten(0, 1))
            labels.append(english[1:].flatten())
        return torch.cat(logits).double(), torch.cat(labels)

    def loss(model, pairs):
        return float(torch.nn.functional.cross_entropy(*forced(model, pairs)))

    model = PlainTransformer(weights, heads).eval()
    new = {"parameters": sum(tensor.numel() for tensor in weights.values()), "train_loss": loss(model, train[:1000])}
    new["tokens"] = sum(len(target.encode(english)) + 1 for _, english in train)
    sets = {"val": corpus.val, "test": corpus.test} | corpus.shifted
    sets = {name: list(zip(pairs.source, pairs.target, strict=True)) for name, pairs in sets.items()}
    for name, pairs in (sets | {"train": train[:500]}).items():
        translations = [target.decode(model.translate([*source.encode(german), 3])) for german, _ in pairs]
        references = [[english for _, english in pairs]]
        new[f"{name}_bleu"] = sacrebleu.corpus_bleu(translations, references).score
        new[f"{name}_chrf"] = sacrebleu.corpus_chrf(translations, references).score
        new.setdefault(f"{name}_loss", loss(model, pairs))
    new["gap"] = new["train_bleu"] - new["test_bleu"]
    new |= {f"shifted_{score}": new[f"{stored['shifted_set']}_{score}"] for score in ("loss", "bleu", "chrf")}
    new["other_loss"] = new[f"{stored['other_set']}_loss"]

    logits, labels = forced(model, train[:1000])
    top = logits.topk(2)
    rival = torch.where(top.indices[:, 0] == labels, top.values[:, 1], top.values[:, 0])
    margins = (logits[range(len(labels)), labels] - rival).numpy()
    new |= {f"margin_p{p:02d}": np.percentile(margins, p) for p in (1, 5, 25, 50, 75, 90, 95, 99)}
    gamma = new["margin"] = np.percentile(margins, 10)
    new["margin_positive"] = (margins > 0).mean()

    names = sorted(name for name, tensor in weights.items() if tensor.ndim == 2)
    generator, clean = torch.Generator().manual_seed(NOISE_SEED), loss(model, train[:200])
    draws = [{name: torch.randn(weights[name].shape, generator=generator) for name in names} for _ in range(3)]

    def excess(sigma, magnitude):
        scale = {name: (sigma**2 * weights[name] ** 2 + 1e-6).sqrt() if magnitude else sigma for name in names}
        noisy = (weights | {name: weights[name] + scale[name] * draw[name] for name in names} for draw in draws)
        return np.mean([loss(PlainTransformer(one, heads).eval(), train[:200]) for one in noisy]) - clean - 0.5

    sigma = new["sigma"] = optimize.brentq(excess, 0.003, 1, args=(False,), rtol=1e-5)
    prime = new["sigma_mag"] = optimize.brentq(excess, 0.03, 5, args=(True,), rtol=1e-5)

    rows = {name: matrix_row(weights[name].double().numpy(), initial[name].double().numpy()) for name in names}
    layers, d = pd.DataFrame([row for row, _ in rows.values()]), len(names)
    new |= layers.mean().to_dict() | layers[["fro_dist", "dist_spec_init"]].sum().to_dict()
    new |= {"param_norm": layers["F"].sum(), "l2": layers["F"].sum() ** 0.5, "l2_dist": new["fro_dist"] ** 0.5}
    new |= {"log_norm": np.log10(layers["F"]).mean(), "log_spectral_norm": np.log10(layers["S"]).mean()}
    for norm, column in (("fro", "F"), ("spec", "S")):
        for suffix, divisor in (("", 1), ("_over_margin", gamma**2)):
            new[f"log_prod_of_{norm}{suffix}"] = math.log(layers[column].prod() / divisor)
            new[f"log_sum_of_{norm}{suffix}"] = math.log(d * (layers[column].prod() / divisor) ** (1 / d))
    new["path_norm"] = path_norm(weights, stored["depth"])
    new |= {"inverse_margin": 1 / gamma**2, "path_norm_over_margin": new["path_norm"] / gamma**2}
    new |= {"pacbayes_flatness": 1 / sigma**2, "pacbayes_mag_flatness": 1 / prime**2}
    w, w0 = (np.concatenate([one[name].double().numpy().ravel() for name in names]) for one in (weights, initial))
    for centre, length in (("init", np.linalg.norm(w - w0)), ("orig", np.linalg.norm(w))):
        new[f"pacbayes_{centre}"] = length**2 / (4 * sigma**2) + math.log(m / sigma) + 10
        ratio = (1e-6 + (prime**2 + 1) * length**2 / len(w)) / (1e-6 + prime**2 * (w - w0) ** 2)
        new[f"pacbayes_mag_{centre}"] = np.log(ratio).sum() / 4 + math.log(m / prime) + 10
    return new, {name: x for name, (_, x) in rows.items()}


def differences(folder, corpus=None):
    """The relative difference in each measured column, and in the eigenvalues. A column that was missed is NaN."""
    import genmetrics
    from genmetrics.translation.corpora import BUILT_IN
    from genmetrics.translation.studies.design import Settings

    rows = genmetrics.load_study(folder)
    run = next(run for run in rows["run"] if Path(folder, "weights", run).exists())
    stored = rows[rows["run"] == run].iloc[-1].dropna()
    new, spectra = recompute(folder, stored, corpus or BUILT_IN[stored["corpus"]].read())
    of_training = {*Settings.model_fields, "epoch", "step", "batch_loss"}
    measured = [c for c in rows.select_dtypes("number") if c in stored and c not in of_training]
    result = {
        c: abs(new.get(c, np.nan) - stored[c]) / (abs(stored[c]) or 1)
        for c in measured
        if not c.endswith(("seconds", "version"))
    }
    kept = genmetrics.load_spectra(folder).query("run == @run and epoch == @stored.epoch").set_index("layer")
    result["eigenvalues"] = max(np.abs(kept["eigenvalues"][name] - x).max() / x[-1] for name, x in spectra.items())
    return pd.Series(result)


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(differences(sys.argv[1]).sort_values().to_string(float_format="{:.1e}".format))
