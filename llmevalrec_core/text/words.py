"""Words and names in headlines. Neither needs a model, so both work in any language."""

import polars as pl
from scipy import sparse

_NAME = r"\p{Lu}[\p{L}-]+(?: \p{Lu}[\p{L}-]+)*"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()


def word_vectors(titles: pl.Series) -> sparse.csr_array:
    """Unit vectors of hashed word stems.

    There is no inverse document frequency, because later articles would then move earlier features.
    Short words stand in for the common ones, and are left out.
    """
    from sklearn.feature_extraction.text import HashingVectorizer  # slow to import

    # Scripts with no spaces between words are cut into pairs of characters.
    words = titles.str.to_lowercase().str.extract_all(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]{2}|\w{4,}")
    stems = words.list.eval(pl.element().str.head(6)).to_list()
    hasher = HashingVectorizer(analyzer=list, n_features=2**18, binary=True, alternate_sign=False)
    return sparse.csr_array(hasher.transform(stems))


def names(title: pl.Expr) -> pl.Expr:
    """Runs of capitalized words, but for a sentence's lone first word. A headline in Title Case gives none."""
    sentences = title.str.replace_all(r"[:.!?|] ", "\n")
    inner = sentences.str.replace_all(r"(?m)^\W*\p{Lu}[\p{L}-]*(?: [^\p{Lu}]|[^\p{L} \n-]|$)", ". ")
    title_case = title.str.count_matches(r"\b\p{Ll}{4,}") == 0
    found = pl.when(title_case).then(pl.lit("")).otherwise(inner).str.extract_all(_NAME)
    return found.list.filter(~pl.element().is_in(_WEEKDAYS))
