"""The host command. It imports no framework: it drives bake, `docker run` and uv."""
