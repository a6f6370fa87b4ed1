import pytest

from llmevalrec_core.dialogue.titles import names_any, same_item


@pytest.mark.parametrize(
    ("title", "text", "named"),
    [
        ("Moon Harbour (1999)", "is MOON  harbour any good?", True),
        ("Moon Harbour (1999)", "a harbour under the moon", False),
        ("Wasp-Man", "like waspman's gadgets", True),
        ("Am\u00e9lia & Me", "amelia and me", True),
        ("Quiet Orchard, The", "the quiet orchard", True),
        ("The Quiet Orchard", "_Quiet Orchard_", True),
        ("Sky Fleet: The Last Ember (2017)", "that last ember one", True),
        ("Sky Fleet: The Last Ember (2017)", "a Sky Fleet film", True),
        ("Sky Fleet: The Movie", "the movie I want", False),
        ("Elk (2003)", "a whelk", False),
        ("Elk (2003)", "have you got elk?", True),
        ("It (2017)", "It sounds good, is it scary?", False),
        ("It (2017)", "I mean It by that author", True),
        ("It (2017)", "it (2017)", True),
        ("The Favour", "do me a favour", False),
        ("The Favour", "like the favour", True),
        ("\u6708\u306e\u6e2f", "\u79c1\u306f\u6708\u306e\u6e2f\u304c\u597d\u304d", True),
        ("(500) *", "anything else", False),
    ],
)
def test_whether_a_text_names_a_title(title, text, named):
    assert names_any(text, ["Another One", title]) is named


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("The Quiet Orchard (2004)", "quiet orchard, the", True),
        ("Elk (2003)", "Elk (1990)", False),
        ("Sky Fleet", "Sky Fleet 2", False),
        ("$", "?", False),
    ],
)
def test_whether_two_titles_are_one_item(first, second, same):
    assert same_item(first, second) is same
