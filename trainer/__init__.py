"""All that learns: recipes, the corpus, the gate, the refit loop and evaluation."""
