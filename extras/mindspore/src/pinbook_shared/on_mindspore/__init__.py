"""What the MindSpore recipes do alike on cards and on several ranks."""
