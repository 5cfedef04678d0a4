"""From .mat files to checked NumPy arrays. Nothing here imports torch."""
