"""A chapter's link to its page: it shows text, figures and tables, and records every number that the text quotes."""

import html
import io
import math
import os
import re
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from IPython import get_ipython
from IPython.display import HTML, Image, Markdown, display
from matplotlib.figure import Figure

import genmetrics
from genmetrics.chapters import markup
from genmetrics.chapters.evidence import Evidence
from genmetrics.chapters.markup import code, count, listing, plain
from genmetrics.chapters.parameters import check_injected, new_metrics
from genmetrics.errors import choose, unknown
from genmetrics.files import write_bytes
from genmetrics.metrics.catalogue import BASELINES, METRICS, as_list, lookup
from genmetrics.output import to_csv
from genmetrics.plots.style import label, level, styled
from genmetrics.stats import runs
from genmetrics.stats.bootstrap import Estimate
from genmetrics.stats.claims import CLAIMS
from genmetrics.stats.verdicts import TOO_CLOSE, overall, remarks

RESULT_COLUMNS = ["key", "value", "low", "high", "n", "study", "convention", "data_hash"]


class Chapter:
    def __init__(self, name: str, study: Any = None, output: Any = None, extra: Any = None, survey: Any = None) -> None:
        if shell := get_ipython():
            check_injected(shell.user_ns["In"])
        self.name, self.output = name, Path(output).expanduser() if output else None
        self.extra = new_metrics(extra)
        whole = isinstance(study, os.PathLike) or (isinstance(study, str) and study and Path(study).exists())
        self.evidence = Evidence(
            [str(study)] if whole else as_list(study if isinstance(study, str) else map(str, study or [])),
            survey,
            self.extra,
        )
        self.results: dict[str, tuple[Any, ...]] = {}

    # What the reader asked for

    def rows(self, role: str = "main") -> pd.DataFrame:
        return self.evidence.rows(role)

    def metrics(self, asked: Any, default: Iterable[str], table: pd.DataFrame | None = None) -> list[str]:
        """The `metrics` parameter in the catalogue's spelling, and the reader's new metrics."""
        columns = {*(self.rows() if table is None else table), "larger_norm"}
        names = [name.strip() for name in as_list(asked)] or list(default)
        names = [name for one in names for name in ([m for m in METRICS if m in columns] if one == "all" else [one])]
        found = [metric.name if (metric := lookup(name)) else name for name in names]
        for name in found:
            if name not in columns or not (lookup(name) or name in self.extra):
                raise unknown("metric", name, [name for name in (*METRICS, *BASELINES, *self.extra) if name in columns])
        return list(dict.fromkeys([*found, *self.extra]))

    def target(self, asked: str) -> str:
        return choose("target", asked, self.rows().filter(regex=r"^gap$|_(bleu|chrf|loss)$"))

    def varies(self, table: pd.DataFrame, setting: str, what: str, levels: int = 3) -> bool:
        """Whether some runs differ in this setting alone. If not, the page says what it leaves out."""
        if len(table) and table.groupby(runs.others(setting))[setting].nunique().max() >= levels:
            return True
        self.note(f"{what} needs {levels} runs that differ only in {label(setting)}, which these runs do not include.")
        return False

    # The page

    def say(self, text: str) -> None:
        display(Markdown(textwrap.dedent(text).strip()))

    def note(self, text: str) -> None:
        display(HTML(f'<p class="aside">{text}</p>'))

    def scale(self, *roles: str, one_width: bool = False) -> None:
        """State the evidence behind the page, and how far it is from the paper's."""
        rows = pd.concat([self.rows(role) for role in roles]).drop_duplicates("run")
        parts = {
            tuple(self.evidence.names(role)): (self.rows(role)["run"].nunique(), self.rows(role).attrs["planned_runs"])
            for role in roles
        }
        counts = [
            f"{count(done, 'run') if done == planned else f'{done} of the {planned} runs'} of "
            f"{listing(code(Path(name).name) for name in names)}"
            for names, (done, planned) in parts.items()
        ]

        used = runs.at_commonest(rows, "width") if one_width else rows
        kept = f". This page uses {len(used)} of them" * (len(used) < len(rows))

        def span(column: str) -> str:
            return " to ".join(dict.fromkeys(level(value) for value in (used[column].min(), used[column].max())))

        unfinished = any(done < planned for done, planned in parts.values())
        self.note(
            f"<strong>Evidence:</strong> {listing(counts)}{kept}, "
            f"on {listing(map(plain, used['corpus'].unique()))}, with "
            f"{span('samples')} training pairs, width {span('width')} and depth {span('depth')}. "
            "The paper's models had "
            "160,000 to 2,560,000 pairs, width 256 to 1,024 and depth 4 to 8."
            + " <strong>The other runs have not been trained yet, so the findings here are provisional.</strong>"
            * unfinished
            + " The toy grammar is for trying things out, and supports no finding." * ("toy" in set(rows["corpus"]))
        )

    @styled
    def figure(self, name: str, figure: Figure, caption: str, show: bool = True) -> None:
        """The caption's first sentence says what is drawn, and serves as the alternative text."""
        image, caption = io.BytesIO(), " ".join(caption.split())
        figure.savefig(image, format="png")
        self._save(f"{name}.png", image.getvalue())
        if show:
            first = re.split(r"(?<!Fig\.)(?<!Figs\.)(?<=\.) (?=[A-Z])", caption)[0]
            display(Image(image.getvalue(), alt=html.unescape(re.sub(r"<[^>]*>", "", first)), width=680))
            display(HTML(f'<p class="figure-caption">{caption}</p>'))

    def page(self, name: str, page: str, title: str) -> None:
        """A whole HTML page in a frame, which keeps its scripts apart from the book's."""
        self._save(f"{name}.html", page.encode())
        display(
            HTML(
                f'<div><iframe class="explorer" width="100%" height="600" title="{title}" '
                f'srcdoc="{html.escape(page)}"></iframe></div>'
            )
        )

    def table(
        self, name: str, table: pd.DataFrame, markup_for: Mapping[str, Any] | None = None, form: str = ".3g"
    ) -> None:
        self.store(name, table)
        display(HTML(markup.table(table, markup_for, form)))

    def store(self, name: str, table: pd.DataFrame) -> None:
        self._save(f"{name}.csv", to_csv(table).encode())

    def _save(self, name: str, content: bytes) -> None:
        if self.output:
            write_bytes(self.output / f"{self.name}-{name}", content)

    # Numbers and verdicts

    def quote(self, key: str, found: Estimate | float, form: str = ".2f", source: str = "main") -> str:
        """A number for the text. `source` is the role of the studies behind it, or says where else it comes from."""
        found = found if isinstance(found, Estimate) else Estimate(float(found))
        study, data = self.evidence.provenance(source)
        convention = "textbook" if "textbook" in key else "weightwatcher" if "weightwatcher" in key else "published"
        key = f"{self.name}." + re.sub(r"[^\w.+−]+", "_", key).strip("_")
        self.results[key] = (key, found.value, found.low, found.high, found.n or math.nan, study, convention, data)
        return markup.estimate(found, form)

    def judge(self, number: int) -> tuple[str, str, pd.DataFrame]:
        """A claim's verdict, what qualifies it, and the table of what it rests on."""
        findings, source = self.evidence.findings(number), self.evidence.sources(number)[-1]
        rows = []
        for one in findings:
            test = ": ".join(filter(None, [one.part, one.reading]))
            form = markup.form_beside(one.estimate, one.above, one.below)
            rows.append(
                {
                    "test": test,
                    "estimate [95%]": self.quote(f"claim_{number}.{test}", one.estimate, form, source),
                    "needs": markup.bounds(one.above, one.below),
                    "verdict": "control" if not one.counts else TOO_CLOSE if one.too_close else one.verdict,
                    "groups": one.estimate.n,
                }
            )
        qualified = remarks(findings) + ["provisional"] * (not self.evidence.is_complete(number))
        return overall(findings), "; ".join(qualified), pd.DataFrame(rows)

    def claims(self, *numbers: int, anchored: bool = False) -> None:
        for number in numbers:
            claim, (verdict, remark, table) = CLAIMS[number], self.judge(number)
            link = f'<a href="{"" if anchored else "verdicts.html"}#claim-{number}">Claim {number}</a>'
            self.store(f"claim-{number}", table)
            details = (
                markup.table(table, {"verdict": markup.badge}) if len(table) else "<p>These runs give no estimate.</p>"
            )
            display(HTML(
                f"""<div class="claim"{f' id="claim-{number}"' * anchored}><p><strong>{link}.</strong> {claim.text} """
                f"({claim.source}) {markup.badge(verdict)} <small>{remark}</small></p><details{' open' * anchored}>"
                f"<summary>Rule and estimates</summary><p>{claim.statistic}</p>{details}</details></div>"
            ))  # fmt: skip

    def verdict_table(self) -> None:
        rows = [(number, claim.text, *self.judge(number)[:2]) for number, claim in CLAIMS.items()]
        table = pd.DataFrame(rows, columns=["", "what the papers say", "verdict", "remark"])
        self.store("verdicts", table.rename(columns={"": "claim"}))
        table["verdict"] = table["verdict"].map(markup.badge) + "<br><small>" + table.pop("remark") + "</small>"
        display(HTML(markup.table(table, {"": '<a href="verdicts.html#claim-{0}">{0}</a>'.format, "verdict": str})))

    def finish(self, example: str = "-p study FOLDER") -> None:
        """Write the quoted numbers, and end the page with how to rerun and cite it."""
        self.store("results", pd.DataFrame(self.results.values(), columns=RESULT_COLUMNS).astype({"n": "Int64"}))
        self.say(f"""
            ```bash
            papermill notebooks/{self.name}.ipynb out.ipynb {example} -p output figures
            ```

            To cite this page: The genmetrics contributors, *genmetrics* {genmetrics.__version__}, chapter
            `{self.name}`. Its numbers are in the book's `results.csv` under the keys that begin with `{self.name}.`
        """)
