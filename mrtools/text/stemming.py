"""Snowball stemming. PyStemmer is imported on first use."""

from mrtools.errors import Refused, suggest_name


def validate_stem_language(language: str) -> str:
    """Return `language`, a Snowball algorithm's name or ISO 639 code, in lower case."""
    import Stemmer

    try:
        Stemmer.Stemmer(language.lower())
    except (KeyError, UnicodeError):
        suggestion = suggest_name(language, Stemmer.algorithms())
        raise Refused(f"--stem {language!r} is not a Snowball language. {suggestion}") from None
    return language.lower()


def stem_words(language: str, words: list[str]) -> list[str]:
    """Return the stem of each word, or the word itself if its stem is empty."""
    import Stemmer

    stems = Stemmer.Stemmer(language, maxCacheSize=0).stemWords(words)
    return [stem or word for stem, word in zip(stems, words, strict=True)]
