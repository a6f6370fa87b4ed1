"""CoRE's twelve factors. The names are the paper's; the rubrics, in prompts/judge.txt, are ours."""

DIMENSIONS = {
    "Dialogue actions": ("coherence", "recoverability", "proactiveness"),
    "Language": ("grammar", "naturalness", "appropriateness"),
    "Recommended items": ("effectiveness", "novelty", "diversity"),
    "Response content": ("semantic_relevance", "explainability", "groundedness"),
}
FACTORS = [factor for factors in DIMENSIONS.values() for factor in factors]
TOP_FACTOR = 4
TOP_OVERALL = 100
NOT_APPLICABLE = "n/a"
SCORES = ["overall", *FACTORS]
