"""Section 3: `fastmath.numpy` is NumPy's interface on whichever back end is in use."""

from trax_sentiment.compat import trax

fastnp = trax.fastmath.numpy


def main() -> None:
    for backend in ("jax", "tensorflow-numpy"):
        with trax.fastmath.use_backend(backend):
            matrix = fastnp.array([[1, 2, 3], [4, 5, 6], [7, 8, 9]])
            vector = fastnp.ones(3)
            product = fastnp.dot(vector, matrix)
            print(f"{backend} gives {type(product).__name__}")
            print(f"matrix =\n{matrix}\nvector = {vector}\nproduct = {product}")
            print(f"tanh(product) = {fastnp.tanh(product)}")


if __name__ == "__main__":
    main()
