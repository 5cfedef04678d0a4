"""Where images come from: folders, MindRecord files and the cache of decoded pixels."""
