"""One run: train an epoch, measure it, save a checkpoint, and store the rows at the end.

Every random draw comes from the seed and the epoch, so a resumed run needs no random state and repeats exactly.
"""

import io
import itertools
import math
import platform
import re
import shutil
import time
import zipfile
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from filelock import FileLock, Timeout

import genmetrics
from genmetrics.analysis.running.margins import mean_loss
from genmetrics.runs.eigenvalue_files import write_spectra
from genmetrics.runs.format_1 import blown_up
from genmetrics.runs.pool import MEASURE_VERSION, PROTOCOL_VERSION, Pool, read_rows
from genmetrics.system.files import write_bytes, write_table
from genmetrics.translation import training
from genmetrics.translation.model import Transformer
from genmetrics.translation.studies.encoded import open_encoded
from genmetrics.translation.studies.examiner import Examiner
from genmetrics.translation.studies.plan import Job
from genmetrics.weights.matrices import load_weights


def hardware(device: str) -> str:
    if device != "cpu":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{named[1] if named else platform.machine()} ({torch.backends.cpu.get_cpu_capability()})"


@dataclass
class History:
    rows: list[dict[str, Any]] = field(default_factory=list)
    spectra: dict[int, torch.Tensor] = field(default_factory=dict)


def _read_checkpoint(path: Path) -> dict[str, Any] | None:
    content = io.BytesIO(path.read_bytes())
    try:
        if zipfile.ZipFile(content).testzip() is not None:  # torch does not verify its own checksums
            return None
        content.seek(0)
        saved = torch.load(content, "cpu", weights_only=True)
        return {name: saved[name] for name in ("model", "optimizers", "rows", "spectra")}
    except Exception:  # damage shows as errors of many kinds
        return None


class Run:
    def __init__(self, job: Job, pool: Pool, device: str) -> None:
        self.job, self.pool, self.device, settings = job, pool, device, job.settings
        self.corpus = open_encoded(pool, job.corpus)
        self.pairs = self.corpus.splits["train"].pairs
        self.indices = np.random.default_rng(settings.seed).permutation(len(self.pairs))[: int(settings.samples)]
        source, target = (tokenizer.vocab_size() for tokenizer in self.corpus.tokenizers)
        heads = settings.width // settings.head_size
        self.model = Transformer(
            (source, target), settings.width, settings.depth, heads, settings.seed, settings.init_scale
        )
        self.init = {name: tensor.clone() for name, tensor in self.model.state_dict().items()}
        self.optimizers = training.optimizers(self.model.to(device), settings.optimizer, settings.weight_decay)
        self.examiner = Examiner(self.corpus, self.indices, self.init, device)
        self.history = History()
        # Processor time is not inflated by other work on the machine, but it would miss the time on a GPU.
        self.clock = time.thread_time if device == "cpu" else time.perf_counter

    def train(self, epoch: int, step: int) -> dict[str, Any]:
        settings, start = self.job.settings, self.clock()
        order, masks = (np.random.default_rng([settings.seed, epoch, stream]) for stream in (1, 2))
        steps, tokens, loss = training.train_epoch(
            self.model,
            self.optimizers,
            self.pairs.batches(self.indices, settings.batch_tokens, self.device, order),
            (
                training.learning_rate(s, settings.width, settings.warmup, settings.lr_factor)
                for s in itertools.count(step + 1)
            ),
            training.dropout_masks(settings.dropout, masks),
            settings.label_smoothing,
            settings.precision,
        )
        return {
            "step": step + steps,
            "tokens": tokens,
            "batch_loss": loss,
            "train_seconds": round(self.clock() - start, 2),
        }

    def measure(self, epoch: int) -> dict[str, Any]:
        start, previous = self.clock(), self.history.rows[-1] if self.history.rows else {}
        row, analysis = self.examiner.examine(
            self.model, self.job.is_final(epoch), epoch == self.job.settings.epochs, previous
        )
        self.history.spectra[epoch] = torch.from_numpy(np.concatenate(list(analysis.spectra.values()))).float()
        return {"measure_seconds": round(self.clock() - start, 2), **row, "device": hardware(self.device)}

    def advance(self) -> bool:
        """Do the next epoch and save a checkpoint. Returns False, with nothing saved, if the run has diverged."""
        epoch, start = len(self.history.rows), time.perf_counter()
        row = {"epoch": epoch, "step": 0, "tokens": 0, "batch_loss": math.nan, "train_seconds": 0.0}
        if epoch:
            row |= self.train(epoch, self.history.rows[-1]["step"])
            # The epoch's mean could hide a blow-up in its last steps, so the weights that it ends with are tried too.
            losses = row["batch_loss"], mean_loss(self.model, self.examiner.noise_sample.batches)
            if blown_up(losses, self.job.settings.vocabulary).any():
                self.history.rows.append(row | {"note": "training diverged: the loss blew up"})
                return False
        row |= self.measure(epoch)
        self.history.rows.append(row | {"seconds": round(time.perf_counter() - start, 2)})
        weights = {name: tensor.cpu().clone() for name, tensor in self.model.state_dict().items()}
        if self.job.keeps(epoch):
            write_bytes(
                self.pool.weights(self.job.key) / f"epoch-{epoch:02d}.safetensors", safetensors.torch.save(weights)
            )
        folder, checkpoint = self.pool.checkpoints(self.job.key), io.BytesIO()  # torch's writer would hide a full disk
        states = [optimizer.state_dict() for optimizer in self.optimizers]
        torch.save({"model": weights, "optimizers": states, **vars(self.history)}, checkpoint)
        write_bytes(folder / f"{epoch}.pt", checkpoint.getvalue())
        (folder / f"{epoch - 1}.pt").unlink(missing_ok=True)
        return True

    def resume(self) -> None:
        """A damaged checkpoint is thrown away, and the run starts again."""
        if (epoch := self.pool.last_checkpoint(self.job.key)) is None:
            return
        folder = self.pool.checkpoints(self.job.key)
        if (saved := _read_checkpoint(folder / f"{epoch}.pt")) is None:
            shutil.rmtree(folder)
            return
        self.model.load_state_dict(saved["model"])
        for optimizer, state in zip(self.optimizers, saved["optimizers"], strict=True):
            optimizer.load_state_dict(state)
        self.history = History(saved["rows"], saved["spectra"])

    def store(self, pool: Pool, status: str) -> None:
        job, record = self.job, self.corpus.record
        layers = pd.DataFrame(
            [(m.name, *m.shape) for m in load_weights(self.model).matrices], columns=["layer", "rows", "columns"]
        )
        spectra = {epoch: values.numpy() for epoch, values in self.history.spectra.items()}
        if job.keep_weights != "none" and pool == self.pool:
            write_spectra(pool.weights(job.key) / "spectra.npz", layers, spectra)
        write_spectra(
            pool.spectra(job.key), layers, {e: v for e, v in spectra.items() if job.all_spectra or job.is_final(e)}
        )
        libraries = [f"{name} {version(name)}" for name in ("torch", "numpy", "sentencepiece")]
        head = {"run": job.key, **job.settings.model_dump(), "status": status}
        head["parameters"] = sum(parameter.numel() for parameter in self.model.parameters())
        tail = {name: record[name] for name in ("shifted_set", "other_set", "data_hash", "tokenizer_hash")} | {
            "protocol_version": PROTOCOL_VERSION,
            "measure_version": MEASURE_VERSION,
            "software": ", ".join([f"genmetrics {genmetrics.__version__}", *libraries]),
        }
        write_table(pool.rows(job.key), pd.DataFrame([head | row | tail for row in self.history.rows]))


def execute(job: Job, pool: Pool, device: str, wait: bool) -> bool:
    """Bring a run to its end, in a worker process. Returns False if another process has it and `wait` is off."""
    training.tune_process()
    try:
        with FileLock(pool.work(f"{job.key}.lock"), blocking=wait):
            if pool.finished(job.key, job.all_spectra) is None:
                run, healthy = Run(job, pool, device), True
                run.resume()
                while healthy and len(run.history.rows) <= job.settings.epochs:
                    healthy = run.advance()
                run.store(pool, "complete" if healthy else "diverged")
            shutil.rmtree(pool.checkpoints(job.key), ignore_errors=True)
    except Timeout:
        return False
    return True


def measure_again(job: Job, pool: Pool, device: str, target: Pool) -> bool:
    """Measure a run's kept weights, in a worker process, and store those epochs in another pool."""
    training.tune_process()
    run, stored = Run(job, pool, device), read_rows(pool.rows(job.key)).set_index("epoch", drop=False)
    kept = {int(path.stem.removeprefix("epoch-")): path for path in pool.weights(job.key).glob("epoch-*.safetensors")}
    for epoch in sorted(kept):
        weights = safetensors.torch.load_file(kept[epoch])
        run.model.load_state_dict(weights)
        if epoch == 0:
            run.init.update(weights)
        trained = {
            name: stored[name][epoch] for name in ("epoch", "step", "tokens", "batch_loss", "train_seconds", "seconds")
        }
        run.history.rows.append(trained | run.measure(epoch))
    run.store(target, stored["status"].iloc[-1])
    return True
