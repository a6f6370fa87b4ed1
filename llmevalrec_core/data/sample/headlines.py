"""Made-up headlines from a made-up region. Each subject is a few patterns whose gaps are filled at random."""

import re

import numpy as np

FILLERS = {
    "town": (
        "Alderport Brindlemoor Calloway Dunmarsh Eastwick Fernhollow Greyhaven Highmere Ivybrook "
        "Kestrelby Larkmoor Marrowdale Northmere Oakhollow Pennyford Quarrenby Redmere Saltwick"
    ).split(),
    "club": ["Rovers", "United", "Athletic", "Wanderers", "City", "Albion"],
    "day": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
    "few": ["two", "three", "four", "five", "six", "seven", "eight", "nine"],
    "many": [str(number) for number in range(12, 96)],
    "dish": ["lentil soup", "lemon cake", "fish pie", "mushroom risotto", "sourdough", "apple crumble", "bean stew"],
    "trade": ["shipyard", "brewery", "bakery", "steelworks", "dairy", "printworks"],
}
SUBJECTS = {
    ("sport", "football"): [
        "{town} {club} beat {town} with a goal in minute {many}",
        "{town} {club} sack their manager after {few} league defeats",
        "Injured striker out for {few} weeks as {town} {club} face {town}",
    ],
    ("sport", "cycling"): [
        "Breakaway rider wins stage {few} of the Tour of {town} by {many} seconds",
        "Cycling team from {town} signs {few} climbers ahead of the {town} race",
    ],
    ("politics", "elections"): [
        "Poll puts {town} mayor {few} points behind with {many} days to the election",
        "Recount ordered in {town} after {many} votes split the candidates on {day}",
    ],
    ("politics", "council"): [
        "{town} council votes to cut {many} million from its budget over {few} years",
        "Coalition talks in {town} collapse as {few} councillors walk out on {day}",
    ],
    ("business", "companies"): [
        "{town} {trade} to hire {many} workers after record profits",
        "Shares in {town} {trade} fall {few} percent as {town} takeover fails",
    ],
    ("business", "housing"): [
        "House prices in {town} rise {few} percent and overtake {town}",
        "Mortgage rates push {many} percent of {town} first-time buyers to keep renting",
    ],
    ("science", "space"): [
        "Telescope near {town} finds {few} planets around a star {many} light years away",
        "Satellite built in {town} reaches orbit on {day} after {few} launch delays",
    ],
    ("science", "software"): [
        "Software bug locks {many} thousand phones in {town} for {few} hours",
        "{town} start-up trains robots to sort {many} parcels a minute",
    ],
    ("health", "hospitals"): [
        "Patients wait {many} weeks for surgery at {town} hospital, doctors warn",
        "Flu fills {few} wards at {town} hospital as nurses are called in from {town}",
    ],
    ("health", "fitness"): [
        "Walking {many} minutes a day improves sleep, {town} study finds",
        "The {few} exercises that {town} physiotherapists recommend for back pain",
    ],
    ("culture", "film"): [
        "Film shot in {town} wins {few} awards at the {town} festival",
        "Television drama set in {town} returns on {day} for season {few}",
    ],
    ("culture", "music"): [
        "{town} band sells out {few} concerts in {many} minutes",
        "Jazz festival moves from {town} to {town} and books {many} singers",
    ],
    ("food", "recipes"): [
        "How to make {dish} in {many} minutes with {few} ingredients",
        "The {town} way to cook {dish} for {day} dinner",
    ],
    ("food", "restaurants"): [
        "Restaurant review: the {dish} in {town} is worth the trip from {town}",
        "{town} chef opens a {many}-seat bistro that serves only {few} dishes",
    ],
    ("local", "crime"): [
        "Police arrest {few} after {day} robbery at {town} {trade}",
        "{town} court jails fraudster for {few} years over {many} fake invoices",
    ],
    ("local", "weather"): [
        "Storm to bring {many} millimetres of rain to {town} on {day}",
        "Snow closes {few} roads between {town} and {town}, with more forecast",
    ],
}


def headline(subject: tuple[str, str], rng: np.random.Generator) -> str:
    def pick(options: list[str]) -> str:
        return options[rng.integers(len(options))]

    towns = iter(rng.permutation(len(FILLERS["town"])))
    return re.sub(
        r"{(\w+)}",
        lambda gap: FILLERS["town"][next(towns)] if gap[1] == "town" else pick(FILLERS[gap[1]]),
        pick(SUBJECTS[subject]),
    )
