"""The 17 top-level IPTC Media Topics, each with words of our own that place it among embeddings."""

import polars as pl

from llmevalrec_core.arrays import Floats

TOPICS = {
    "arts, culture, entertainment and media": "film, TV show, music, actor, singer, celebrity, books",
    "conflict, war and peace": "war, troops, military attack, terrorism, protest, ceasefire",
    "crime, law and justice": "police arrest, murder, shooting, court trial, charged, prison",
    "disaster, accident and emergency incident": "crash, fire, explosion, injured, rescue, earthquake",
    "economy, business and finance": "company, stocks, market, prices, money, bank, housing, cars for sale",
    "education": "school, students, teachers, university, exams",
    "environment": "climate change, pollution, wildlife, nature, conservation",
    "health": "doctor, disease, hospital, diet, weight loss, medicine",
    "human interest": "heartwarming story, royal family, wedding, pets, viral moment",
    "labour": "workers, jobs, union, strike, wages, retirement",
    "lifestyle and leisure": "recipes, restaurants, travel, fashion, home, holidays, games",
    "politics": "president, election, parliament, government, minister, vote",
    "religion": "church, faith, pope, mosque, prayer",
    "science and technology": "scientists, study, space, software, phones, artificial intelligence",
    "society": "immigration, homelessness, discrimination, families, community, welfare",
    "sport": "football, match, team wins, coach, league, player, championship",
    "weather": "forecast, snow, rain, storm, cold, heat wave",
}
DESCRIPTIONS = pl.Series([f"{topic}: {words}" for topic, words in TOPICS.items()])


def nearest_topics(vectors: Floats, descriptions: Floats) -> pl.Series:
    """The topic of each article, given the embeddings of `DESCRIPTIONS`; empty for one with no text."""
    topics = pl.Series("topic", list(TOPICS)).gather((vectors @ descriptions.T).argmax(axis=1))
    return topics.set(pl.Series(abs(vectors).sum(axis=1) == 0), "")
