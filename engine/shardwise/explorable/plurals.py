"""The regular plurals of English. An author spells out any other."""

import re

_END_IN_IE = ("calories", "kilocalories", "cookies", "movies", "pies", "ties")


def plural_of(word: str) -> str:
    if re.search("[^aeiou]y$", word):
        return f"{word[:-1]}ies"
    return (
        f"{word}es"
        if word.endswith(("s", "x", "z", "ch", "sh")) and not word.endswith("epoch")
        else f"{word}s"
    )


def singular_of(word: str) -> str:
    """Symbols such as ms, and words such as Celsius and series, stay as they are."""
    if not re.search(r"(?<![/\w])[A-Za-z]?[a-z]{2,}(?<![sui])s$", word) or word in (
        "series",
        "species",
        "bps",
    ):
        return word
    if word.endswith("ies") and word not in _END_IN_IE:
        return f"{word[:-3]}y"
    return word[:-2] if re.search("(ss|x|sh|[nrt]ch|bus)es$", word) else word[:-1]
