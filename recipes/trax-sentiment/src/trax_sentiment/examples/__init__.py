"""The tutorial, section by section. Run one with `python -m trax_sentiment.examples.NAME`."""
