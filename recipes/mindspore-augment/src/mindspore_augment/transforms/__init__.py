"""The augmentations. Each takes an image and a `Draws`, and none needs MindSpore."""
