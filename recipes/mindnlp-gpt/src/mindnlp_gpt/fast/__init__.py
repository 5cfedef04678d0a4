"""CPU replacements for the slow parts of MindNLP's GPT. The recipe reads well without them."""
