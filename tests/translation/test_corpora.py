import functools
import hashlib
import http.server
import threading
import zipfile

import pandas as pd
import pytest

from genmetrics import InputError
from genmetrics.system import downloads
from genmetrics.translation import corpora
from genmetrics.translation.text import Pairs, hold_out, read_aligned, split_tabs


def aligned(folder, german, english):
    for name, text in (("de", german), ("en", english)):
        (folder / name).write_bytes(text.encode())
    return read_aligned(folder / "de", folder / "en")


def test_alignment_survives_blank_lines_and_unicode_separators(tmp_path):
    pairs = aligned(tmp_path, "\ufeffeins\r\n\r\ndrei\u2028und\x85mehr\r\nvier\r\n\r\n", "one\ntwo\nthree\nfour")
    assert pairs == Pairs(["eins", "drei und mehr", "vier"], ["one", "three", "four"], dropped=1)


def test_unequal_sides_give_both_counts(tmp_path):
    with pytest.raises(InputError, match=r"has 3 lines and .* has 2"):
        aligned(tmp_path, "a\nb\nc\n", "a\nb\n")


@pytest.mark.parametrize(("end", "stray"), [("\n", "\r"), ("\r\n", "\r"), ("\r\r\n", " "), ("\r", "\n")])
@pytest.mark.parametrize("last", ["", "\n", "\r"])
def test_any_line_end_and_a_stray_one_inside_a_sentence(tmp_path, end, stray, last):
    german = end.join([f"a{stray}b", *"cdefgh"]) + last
    assert aligned(tmp_path, german, "\n".join("1234567")) == Pairs(["a b", *"cdefgh"], [*"1234567"])


def test_mixed_line_ends_are_refused(tmp_path):
    with pytest.raises(InputError, match="two kinds of line end, from line 10"):
        aligned(tmp_path, *["a\n" * 9 + "b\r" * 9] * 2)


def test_pairs_of_other_sets_are_not_trained_on(tmp_path):
    lines = [f"s{i}\tt {i}\n" for i in range(100)]
    texts = {"train": [*lines, "s0\t t  0\n", "s1\tanother\n"], "test": lines[:20], "far": lines[20:25]}
    for name, text in texts.items():
        (tmp_path / name).write_text("".join(text))
    train, test, far = ([tmp_path / name] for name in texts)
    corpus = corpora.own_corpus({"train": train, "test": test}, {"far": far}, (1, 2)).read()
    assert (corpus.overlap, len(corpus.test)) == (26, 20)
    assert sorted(corpus.train.source + corpus.val.source) == sorted(f"s{i}" for i in [1, *range(25, 100)])
    with pytest.raises(InputError, match=r"Every pair of .*train is also in"):
        corpora.own_corpus({"train": train, "test": train}, {}, (1, 2)).read()


def test_tab_separated_pairs():
    lines = ['"Hi."\t"Er sagte ""ja""."\tcredit\n', "\n", "Go.\tGeh.\tcredit\r\n", "\tleer\t\n"]
    assert split_tabs(lines, (2, 1), "f") == Pairs(['Er sagte "ja".', "Geh."], ['"Hi."', "Go."], dropped=2)
    assert split_tabs(['"a"\t"b"\n'], (1, 2), "f") == Pairs(["a"], ["b"])
    for bad in ("no tab", "a\tb\tc"):
        with pytest.raises(InputError, match="Line 2 of f has"):
            split_tabs(["a\tb", bad], (1, 2), "f")


@pytest.mark.parametrize(
    ("first", "kept"),
    [
        (("source", "target"), 1),
        (("de", "en"), 1),
        (("German", "English"), 1),
        (("Ja", "Yes"), 2),
        (("Text", "A text"), 2),
    ],
)
def test_a_header_row_is_no_pair(first, kept):
    assert len(Pairs.clean([first, ("Ein Hund.", "A dog.")]).below_heading()) == kept


def test_held_out_pairs_share_no_sentence_with_the_rest(rng):
    pairs = Pairs.clean((f"s{a}", f"t{b}") for a, b in rng.integers(1500, size=(1000, 2)))
    parts = hold_out(pairs, 2)
    assert [len(part) for part in parts] == [800, 100, 100] and parts == hold_out(pairs, 2)
    for side in ("source", "target"):
        sets = [set(getattr(part, side)) for part in parts]
        assert len(set().union(*sets)) == sum(map(len, sets))
    with pytest.raises(InputError, match="Too few pairs"):
        hold_out(Pairs(["a"] * 50, ["b"] * 50), 2)


def test_the_real_corpora(outside):
    for name in ("multi30k", "tatoeba", "news"):
        outside(name)
    multi30k, tatoeba = (corpora.BUILT_IN[name].read() for name in ("multi30k", "tatoeba"))
    assert [len(part) for part in (multi30k.train, multi30k.val, multi30k.test)] == [29_000, 1014, 1000]
    assert [len(part) for part in multi30k.shifted.values()] == [1000, 1071, 461, 500, 500]
    assert [len(part) for part in (tatoeba.train, tatoeba.val, tatoeba.test)] == [167_197, 1000, 1000]
    assert (tatoeba.train.source[0], tatoeba.train.target[0]) == ("Hallo!", "Hi.")
    for corpus in (multi30k, tatoeba):
        assert corpus.train.without([corpus.val, corpus.test, *corpus.shifted.values()]) == corpus.train


def test_wmt14_and_iwslt17_on_small_files_of_their_layout(fake_hub, monkeypatch):
    wmt, iwslt = fake_hub.publish("wmt/wmt14"), fake_hub.publish("IWSLT/iwslt2017")
    (wmt / "de-en").mkdir()
    for number, name in enumerate(corpora.WMT14_FILES):
        pd.DataFrame({"translation": [{"de": f"Satz {number}", "en": f"sentence {number}"}]}).to_parquet(wmt / name)
    path = iwslt / "data/2017-01-trnted/texts/de/en/de-en.zip"
    path.parent.mkdir(parents=True)
    with zipfile.ZipFile(path, "w") as archive:
        for language in ("de", "en"):
            archive.writestr(
                f"de-en/train.tags.de-en.{language}", f"<doc>\n <url>x</url>\n one {language}\ntwo {language}\n</doc>\n"
            )
            for name in ("dev2010", "tst2010", "tst2015"):
                xml = f'<doc>\n<title>no</title>\n<seg id="1"> {name} &amp; {language} </seg>\n</doc>'
                archive.writestr(f"de-en/IWSLT17.TED.{name}.de-en.{language}.xml", xml)
    monkeypatch.setattr(corpora, "newstest2014", lambda: Pairs(["a"], ["b"]))
    first, second = (corpora.BUILT_IN[name].read() for name in ("wmt14", "iwslt17"))
    assert (first.train.source, first.test.target) == (["Satz 0", "Satz 1", "Satz 2"], ["sentence 4"])
    assert (second.train.target, second.val.source) == (["one en", "two en"], ["dev2010 & de"])
    assert second.test.target == ["tst2010 & en", "tst2015 & en"]


def test_downloads_are_checked(tmp_path, monkeypatch):
    (tmp_path / "file").write_bytes(b"text")
    server = http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, right = f"http://127.0.0.1:{server.server_port}/file", hashlib.sha256(b"text").hexdigest()
    monkeypatch.setattr(
        downloads,
        "registry",
        lambda: {"a/good": {"url": url, "sha256": right}, "a/bad": {"url": url, "sha256": "0" * 64}},
    )
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setenv("GENMETRICS_DATA", str(tmp_path / "local"))
    try:
        assert downloads.fetch("a/good").read_bytes() == b"text"
        with pytest.raises(InputError, match="checksum is wrong"):
            downloads.fetch("a/bad")
    finally:
        server.shutdown()
        server.server_close()
    (tmp_path / "local/a").mkdir(parents=True)
    (tmp_path / "local/a/good").write_bytes(b"other")
    with pytest.raises(InputError, match="expected checksum"):
        downloads.fetch("a/good")
