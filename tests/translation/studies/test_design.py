import pytest

from genmetrics import InputError, run_study
from genmetrics.runs.format_1 import SETTINGS
from genmetrics.translation.studies.design import Settings, read_study


def test_the_studies_have_the_planned_runs():
    runs = {name: read_study(name).runs for name in ("main", "large-rates", "seeds", "thesis", "reference")}
    assert [len(one) for one in runs.values()] == [360, 30, 120, 156, 1]
    assert len(set().union(*runs.values())) == 596
    assert len(runs["thesis"].keys() & {*runs["main"], *runs["seeds"]}) == 31
    assert sum(runs["main"].values()) == 40
    assert [len(read_study(name).runs) for name in ("smoke", "paper-wmt14", "thesis-iwslt")] == [4, 410, 268]


def test_the_analysis_knows_every_setting():
    assert set(SETTINGS) == set(Settings.model_fields)


def test_one_at_a_time(tmp_path):
    (tmp_path / "s.yml").write_text("""
        settings: {samples: 100, lr_factor: 1e-1, seed: [0, 1]}
        designs:
          one_at_a_time: {samples: [100, 200], depth: 3}
    """)
    runs = read_study(tmp_path / "s.yml").runs
    assert [(run.samples, run.depth, run.seed) for run in runs] == [
        (*pair, seed) for pair in [(100, 2), (200, 2), (100, 3)] for seed in (0, 1)
    ]
    assert {run.lr_factor for run in runs} == {0.1}


def test_a_file_as_people_type_it(tmp_path):
    (tmp_path / "s.yml").write_text("""
        description:
        corpora:
          no: {train: s.yml, test: , shifted: }
        settings: {seed: [009, 010], samples: 2_000, optimizer: [Adam, AdamW]}
        designs:
    """)
    study = read_study(tmp_path / "s.yml")
    assert [(run.corpus, run.seed, run.samples) for run in study.runs] == [("no", 9, 2000), ("no", 10, 2000)]
    assert study.file.description == ""


def test_a_count_may_have_an_exponent(tmp_path):
    (tmp_path / "s.yml").write_text("settings: {samples: [1e3, 1.6E5, 2.0e+3], warmup: 4e3, vocabulary: 8e3}")
    found = [(run.samples, run.warmup, run.vocabulary) for run in read_study(tmp_path / "s.yml").runs]
    assert found == [(1000, 4000, 8000), (160_000, 4000, 8000), (2000, 4000, 8000)]


def test_a_column_of_ids_is_not_taken_for_sentences(tmp_path):
    (tmp_path / "pairs.tsv").write_text("\tde\ten\n" + "".join(f"{i}\tSatz {i}\tline {i}\n" for i in range(30)))
    (tmp_path / "s.yml").write_text("corpora: {mine: {train: pairs.tsv}}")
    with pytest.raises(InputError, match="column of numbers; say with `columns`"):
        read_study(tmp_path / "s.yml")
    (tmp_path / "s.yml").write_text("corpora: {mine: {train: pairs.tsv, columns: [2, 3]}}")
    assert "Satz 7" in read_study(tmp_path / "s.yml").recipes["mine"].read().train.source


def test_a_declared_corpus_beside_the_default_one(tmp_path):
    (tmp_path / "s.yml").write_text("corpora: {mine: {train: s.yml}}\ndesigns: {one_at_a_time: {corpus: mine}}")
    assert [run.corpus for run in read_study(tmp_path / "s.yml").runs] == ["multi30k", "mine"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("setings: {}", "did you mean 'settings'"),
        ("settings: {widht: 32}", "Unknown setting 'widht'.*lr_factor"),
        ("designs: [{gird: {}}]", "grid, one_at_a_time, random, spectra"),
        ("settings: {width: 40}", "not a multiple of head_size"),
        ("settings: {lr_factor: '0,5'}", "lr_factor is '0,5'"),
        ("settings: {samples: [2,000]}", "samples is '000'"),
        ("settings: {samples: 1.25e1}", "samples is 12.5"),
        ("settings: {vocabulary: 9}", "vocabulary is '9'.* 10"),
        ("settings: {seed: []}", "seed is"),
        ("settings: {depth: yes}", "depth is 'yes'"),
        ("settings: {precision: [float32, bfloat16]}", "one precision"),
        ("settings:\n  depth: 1\n  depth: 2", "Line 3 repeats the key 'depth'"),
        ("settings:\n\tdepth: 1", "not valid YAML at line 2"),
        ("", "keys with values"),
        ("settings: {corpus: multi40k}", "did you mean 'multi30k'"),
        ("settings: {corpus: mine}\ncorpora: {mine: {train: gone.tsv}}", "no file .*gone.tsv"),
        ("settings: {corpus: mine}\ncorpora: {mine: {trian: x}}", "did you mean 'train'"),
        ("settings: {corpus: toy, samples: [100, 9000]}", "samples is 9000, but toy has 1600"),
        ("settings: {corpus: toy, vocabulary: 12}", "vocabulary of 12"),
        ("settings: {seed: }", "seed is empty"),
        ("settings: {corpus: toy}\ncorpora: {mine: {train: s.yml}}", "No run uses the corpus 'mine'"),
        ("corpora: {a: {train: s.yml}, b: {train: s.yml}}", "No run uses the corpus 'a'"),
        ("settings: {corpus: toy, width: 1600000}", r"width 1600000 .* needs at least .* GB of free memory"),
        pytest.param(
            f"settings: {{seed: &many {list(range(1, 1001))}, depth: *many, epochs: *many}}",
            "1,000,000,000 runs, over the limit of 100,000",
            id="too many runs",
        ),
        pytest.param("settings: " + "[" * 600, "nested too deeply", id="deep"),
        ("device: tpu", "Unknown device"),
    ],
)
def test_a_mistake_is_named_before_any_training(tmp_path, text, message):
    (tmp_path / "s.yml").write_text(text)
    with pytest.raises(InputError, match=message):
        run_study(tmp_path / "s.yml", tmp_path)
    assert not (tmp_path / "runs").exists()
