import pytest

from llmevalrec_core.data.articles import read_articles
from llmevalrec_core.errors import InputError
from llmevalrec_core.settings.inputs import Layout

TITLES = ['"Enough" says the café, at last', 'A 5" nail']
MIND = "".join(f"N{number}\tlocal\t\t{title}\t\t\t[]\t[]\n" for number, title in enumerate(TITLES))
QUOTED = ['"' + title.replace('"', '""') + '"' for title in TITLES]


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "news").write_text(content, encoding="utf-8")
        return read_articles(str(tmp_path / "news"), Layout())

    return read


@pytest.mark.parametrize(
    "content",
    [
        MIND,
        MIND + MIND,
        "News ID\tCategory\tSubCategory\tTitle\tAbstract\tURL\tTitle Entities\tAbstract Entities\n" + MIND,
        "article_id\tcategory\tsubcategory\ttitle\tabstract\turl\tone\ttwo\n" + MIND,
        MIND.replace(TITLES[0], QUOTED[0]).replace(TITLES[1], QUOTED[1]),
        f"article_id,title,category\nN0,{QUOTED[0]},Local\nN1,{QUOTED[1]},local\n",
        f"article_id,title,category\nN0,{QUOTED[0]},local\nN1,{TITLES[1]},local\n",
    ],
)
def test_quotes_and_accents_in_titles_survive(read, content):
    expected = [("N0", TITLES[0], "local"), ("N1", TITLES[1], "local")]

    assert read(content).select("article_id", "title", "category").rows() == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (MIND.replace("N1", "N0"), "row 2: article N0 has a second title"),
        (MIND.replace("nail", "nail" * 600), "row 2: a title of over 2,000"),
        (MIND.replace(" nail", "\tnail"), "row 2: more fields than 8"),
        ('article_id,title\n1,Fine\n2,"Enough" it says\n', "row 3: a stray quotation mark"),
        ('article_id,title\n1,"A \\"yes\\" vote"\n', "row 2: a backslash escapes"),
        (MIND.replace(" nail", "\nnail"), "row 2: 4 of 8 fields"),
        ("article_id,title\n1,\n", "every title is empty"),
    ],
)
def test_bad_articles_are_refused(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize(
    "entities", ["Oslo;Café Nord", '["Oslo", "Caf\\u00e9 Nord"]', '[{"Label": "Oslo"}, {"Label": "Caf\\u00e9 Nord"}]']
)
def test_a_header_says_what_each_column_holds(read, entities):
    header = "title\tarticle_id\tsubtitle\tabstract\tcategory\tpublished\tentities\n"

    (article,) = read(f"{header}Rain\tN1\tNo\tYes\tNULL\t0000-00-00\t{entities}\n").rows()

    assert article == ("N1", "Rain", "Yes", "", "", ["Oslo", "Café Nord"], None)


def test_an_open_quotation_mark_joins_no_rows(read):
    assert read('article_id\ttitle\n1\t"Never again\n2\tA nail of 5"\n')["title"].to_list() == [
        '"Never again',
        'A nail of 5"',
    ]


def test_minds_own_entities_are_kept(real_data):
    articles = read_articles(str(real_data / "mind-full-rows/news.tsv"), Layout())

    assert articles.height == 500
    assert (articles["entities"].list.len() > 0).mean() > 0.5
