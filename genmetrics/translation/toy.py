"""A small seeded grammar that translates verb-final clauses. It serves tests and demonstrations, never findings."""

import random

from genmetrics.translation.text import Corpus, Pairs, hold_out

NOUNS = {
    "Hund": "dog", "Vogel": "bird", "Fuchs": "fox", "Koch": "cook", "Maler": "painter", "Lehrer": "teacher",
    "Arzt": "doctor", "Bauer": "farmer", "Wolf": "wolf", "Fisch": "fish", "Igel": "hedgehog", "Gast": "guest",
}  # fmt: skip
ADJECTIVES = {
    "klein": "small", "alt": "old", "jung": "young", "müd": "tired", "schnell": "fast", "klug": "clever",
    "still": "quiet", "hungrig": "hungry",
}  # fmt: skip
VERBS = {
    "sieht": "sees", "sucht": "seeks", "findet": "finds", "ruft": "calls", "hört": "hears", "malt": "paints",
    "kennt": "knows", "weckt": "wakes",
}  # fmt: skip
PLACES = {"im Garten": "in the garden", "am Fluss": "by the river", "im Wald": "in the forest", "zu Hause": "at home"}


def _clause(rng: random.Random, with_place: bool) -> tuple[str, str]:
    def pick(words: dict[str, str]) -> tuple[str, str]:
        return list(words.items())[int(rng.random() * len(words))]

    def phrase(article: str, ending: str) -> tuple[str, str]:
        noun, adjective = pick(NOUNS), pick(ADJECTIVES)
        if rng.random() < 0.3:
            return f"{article} {noun[0]}", f"the {noun[1]}"
        return f"{article} {adjective[0]}{ending} {noun[0]}", f"the {adjective[1]} {noun[1]}"

    subject, verb, thing = phrase("der", "e"), pick(VERBS), phrase("den", "en")
    place = pick(PLACES) if with_place else ("", "")
    return f"weil {subject[0]} {place[0]} {thing[0]} {verb[0]}", f"because {subject[1]} {verb[1]} {thing[1]} {place[1]}"


def toy_corpus() -> Corpus:
    rng = random.Random(0)
    pairs = Pairs.clean(_clause(rng, with_place=rng.random() < 0.3) for _ in range(2000))
    train, val, test = hold_out(pairs, 2)
    places = Pairs.clean(_clause(rng, with_place=True) for _ in range(100))
    return Corpus(train, val, test, {"places": places})


def toy_identities() -> list[object]:
    """Its text, in the two spellings that stored folders are named after."""
    corpus = toy_corpus()
    train, val, test, places = (
        f"Pairs(source={pairs.source}, target={pairs.target}, dropped=0)"
        for pairs in (corpus.train, corpus.val, corpus.test, corpus.shifted["places"])
    )
    text = f"Corpus(train={train}, val={val}, test={test}, shifted={{'places': {places}}}"
    return [f"{text}, overlap=None)", f"{text})"]
