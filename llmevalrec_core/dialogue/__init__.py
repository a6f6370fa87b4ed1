"""CoRE (Chen et al.): judging conversational recommenders, and simulating dialogues with them."""
